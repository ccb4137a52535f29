-- Each label's log-odds are corrected for what the row's other labels say. Their order stays as it is.
tb_calibrated AS MATERIALIZED (
  SELECT id, class, place, $low * low + $high * high + $offset
    - $others * ln(sum(evidence) OVER (PARTITION BY id) - evidence + $others_floor) AS odds
  FROM (
    SELECT *, CASE WHEN high > $max_evidence THEN $max_evidence ELSE high END AS evidence
    FROM (
      SELECT id, class, place, CASE WHEN odds < 0 THEN odds ELSE 0e0 END - rest AS low,
        CASE WHEN odds > 0 THEN odds ELSE 0e0 END + rest AS high
      FROM (
        SELECT *, CASE WHEN abs(odds) > 700 THEN 0e0 ELSE ln(1 + exp(-abs(odds))) END AS rest FROM tb_ranked
      ) AS rests
    ) AS logarithms
  ) AS terms
),
