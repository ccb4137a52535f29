-- A classifier exported by tallybayes, for SQLite 3.35 or later and for DuckDB.
-- It returns the rows of the table named below, with tb_row, predicted, probability and sure added.
WITH tb_rows AS MATERIALIZED (SELECT *, row_number() OVER () AS tb_row $source),

tb_raw(id, col, is_number, cell, typed) AS (
  $cells
),
tb_cells AS MATERIALIZED (
  SELECT id, col, is_number, trim(coalesce(cell, ''), $blanks) AS cell, typed FROM tb_raw
),

-- A category has one spelling: 3.0 is 3, and TRUE and True are true.
tb_spelled AS MATERIALIZED (
  SELECT id, col, CASE
      WHEN cell IN ('True', 'TRUE', 'False', 'FALSE') THEN lower(cell)
      WHEN cell GLOB '*[0-9].0' AND ltrim(substr(cell, CASE WHEN cell GLOB '-*' THEN 2 ELSE 1 END), '0123456789') = '.0'
        THEN substr(cell, 1, length(cell) - 2)
      ELSE cell END AS cell
  FROM tb_cells WHERE NOT is_number
),

-- A number is missing, or is x, or is unreadable. Its shape has every sign as a plus.
tb_written AS MATERIALIZED (
  SELECT id, col, typed, lower(cell) IN ($missing) AS absent,
    replace(lower(cell), ',', '.') AS cell, replace(replace(lower(cell), ',', '.'), '-', '+') AS shape,
    ltrim(cell, '+-') GLOB '[1-9]*' AND cell GLOB '*,[0-9][0-9][0-9]' AND length(ltrim(cell, '+-')) <= 7 AS doubtful
  FROM tb_cells WHERE is_number
),
tb_numbers AS MATERIALIZED (
  SELECT id, col, absent, CASE
      WHEN absent THEN NULL
      WHEN typed IS NOT NULL THEN typed
      WHEN doubtful OR trim(shape, '0123456789+.e') <> '' OR NOT (shape GLOB '*[0-9]' OR shape GLOB '*[0-9].')
        OR shape GLOB '*[.e]*.*' OR shape GLOB '*e*e*' OR shape GLOB '*[0-9.+]+*'
        OR ltrim(shape, '+.') GLOB 'e*' THEN NULL
      -- SQLite can misread a decimal by one bit, but this division rounds correctly.
      WHEN instr(cell, '.') > 0 AND instr(cell, 'e') = 0 AND length(cell) <= 16
        THEN CAST(replace(cell, '.', '') AS DOUBLE) / CAST('1e' || (length(cell) - instr(cell, '.')) AS DOUBLE)
      ELSE CAST(cell AS DOUBLE) END AS x
  FROM tb_written
),

-- The model. Feature 0 is the bias, and a weight that is not listed is 0.
tb_classes(class, label, cutoff) AS (VALUES
  $classes
),
tb_columns(col, missing, linear, centre, scale) AS MATERIALIZED (VALUES
  $columns
),
tb_categories(col, cell, feature) AS MATERIALIZED (VALUES
  $categories
),
tb_weights(feature, class, weight) AS MATERIALIZED (VALUES
  $weights
),

-- The feature of each cell: its value, its range, or that it is missing.
tb_found(id, feature, present, known, faulty, linear, z) AS MATERIALIZED (
  SELECT s.id, CASE WHEN s.cell = '' THEN c.missing ELSE v.feature END,
    s.cell <> '', v.feature IS NOT NULL, FALSE, c.linear, CAST(NULL AS DOUBLE)
  FROM tb_spelled AS s JOIN tb_columns AS c ON c.col = s.col
    LEFT JOIN tb_categories AS v ON v.col = s.col AND v.cell = s.cell
  UNION ALL
  SELECT n.id, CASE WHEN absent THEN c.missing ELSE CASE n.col
$ranges
    END END,
    NOT absent, NOT absent, NOT absent AND (x IS NULL OR abs(x) > $largest), c.linear, CASE
      WHEN abs(x - centre) > $farthest * scale THEN sign(x - centre) * $farthest ELSE (x - centre) / scale END
  FROM tb_numbers AS n JOIN tb_columns AS c ON c.col = n.col
),
tb_features(id, feature, amount) AS MATERIALIZED (
  SELECT tb_row, 0, 1e0 FROM tb_rows
  UNION ALL SELECT id, feature, 1e0 FROM tb_found
  UNION ALL SELECT id, linear, z FROM tb_found WHERE z IS NOT NULL
  UNION ALL SELECT id, linear + 1, z * z FROM tb_found WHERE z IS NOT NULL
),

-- The classes of each row from the best down. A tie goes to the last.
tb_ranked AS MATERIALIZED (
  SELECT id, class, score * $sharpness AS odds,
    row_number() OVER (PARTITION BY id ORDER BY score DESC, class DESC) AS place
  FROM (
    SELECT f.id, w.class, sum(f.amount * w.weight) AS score
    FROM tb_features AS f JOIN tb_weights AS w ON w.feature = f.feature GROUP BY f.id, w.class
  ) AS scores
),
-- A row with an unreadable number is left out here, and so gets no answer.
tb_readable AS MATERIALIZED (
  SELECT id, count(*) FILTER (WHERE known) > $familiarity * count(*) FILTER (WHERE present) AS familiar
  FROM tb_found GROUP BY id HAVING count(*) FILTER (WHERE faulty) = 0
),
