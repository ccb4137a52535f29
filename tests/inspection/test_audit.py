from api import test_audit as public

from tallybayes.io import sizes


def test_fields_stay_untouched_across_small_batches(command, tmp_path, monkeypatch):
    monkeypatch.setattr(sizes, "REORDERED_BATCH_BYTES", 100)
    public.test_fields_stay_untouched_across_files_and_unlabelled_rows_come_last(command, tmp_path)
