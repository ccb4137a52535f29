-- Some columns had a decimal comma or grouped thousands in training. Their text is respelled by that convention.
tb_conventions(col, decimal_mark, group_mark, is_grouped) AS MATERIALIZED (VALUES
  $conventions
),
tb_marked AS MATERIALIZED (
  SELECT t.*, decimal_mark, group_mark, is_grouped, ltrim(cell, '+-') AS unsigned_cell,
    ltrim(ltrim(cell, '+-'), '0123456789' || group_mark) AS fraction
  FROM tb_trimmed AS t LEFT JOIN tb_conventions AS c ON c.col = t.col
    AND CAST(type AS TEXT) IN ('text', 'VARCHAR', 'character', 'character varying')
),
-- A shape is the part before any fraction, with every digit as 0.
tb_shaped AS MATERIALIZED (
  SELECT *, replace(replace(replace(replace(replace(replace(replace(replace(replace(
    substr(unsigned_cell, 1, length(unsigned_cell) - length(fraction)),
    '1', '0'), '2', '0'), '3', '0'), '4', '0'), '5', '0'), '6', '0'), '7', '0'), '8', '0'), '9', '0') AS shape
  FROM tb_marked
),
tb_respelled AS MATERIALIZED (
  SELECT id, col, is_number, type, typed, CASE WHEN decimal_mark IS NULL THEN cell
      WHEN length(shape) < 5 OR substr(unsigned_cell, 1, 1) = '0' OR replace(shape, group_mark || '0000', '') <> shape
        OR replace(shape, group_mark || '000', '') NOT IN ('0', '00', '000')
        OR substr(fraction, 1, 1) NOT IN ('', decimal_mark) THEN replace(cell, decimal_mark, '.')
      WHEN is_grouped OR fraction <> '' OR length(shape) > 7 THEN replace(replace(cell, group_mark, ''), decimal_mark, '.')
      ELSE 'ambiguous' END AS cell
  FROM tb_shaped
),
