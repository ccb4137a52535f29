"""What leave-one-out gives: the blend, thresholds, estimates and audits."""
