-- A classifier exported by tallybayes, for $databases.
-- It returns the rows of the table named below, with tb_row, predicted, probability and sure added.
-- If the table has a column of one of those names already, the result has two, and the name may find the
-- table's. Export with --prefix to put some text before the four added names.
WITH tb_rows AS MATERIALIZED (SELECT *, row_number() OVER () AS $tb_row $source),

tb_raw(id, col, is_number, type, cell, typed) AS (
  $cells
),
tb_trimmed AS MATERIALIZED (
  SELECT id, col, is_number, type, trim(coalesce(cell, ''), $blanks) AS cell, typed FROM tb_raw
),$conventions
