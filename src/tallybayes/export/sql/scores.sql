$dates-- The model. Feature 0 is the bias, and a weight that is not listed is 0.
tb_classes(class, label, cutoff, threshold, min_lead) AS MATERIALIZED (VALUES
  $classes
),
tb_lookups(col, missing) AS MATERIALIZED (VALUES
  $lookups
),
tb_known_keys(col, cell, feature) AS MATERIALIZED (VALUES
  $keys
),
-- A number's feature for z is linear, and that for z * z is the next. A row is sure only if the
-- number is from lowest to highest.
tb_scales(col, missing, linear, centre, scale, near, far, lowest, highest) AS MATERIALIZED (VALUES
  $numbers
),
tb_weights(feature, class, weight) AS MATERIALIZED (VALUES
  $weights
),

-- The feature of each cell: its key, its range, or that it is missing.
-- A join that always matches is still written LEFT, so that PostgreSQL expects it to keep every row.
tb_keys(id, col, cell) AS (
  $key_selects
),
tb_found(id, feature, present, known, faulty, outside, linear, z) AS MATERIALIZED (
  SELECT k.id, CASE WHEN k.cell = '' THEN c.missing ELSE v.feature END,
    k.cell <> '', v.feature IS NOT NULL, FALSE, FALSE, 0, CAST(NULL AS DOUBLE PRECISION)
  FROM tb_keys AS k LEFT JOIN tb_lookups AS c ON c.col = k.col
    LEFT JOIN tb_known_keys AS v ON v.col = k.col AND v.cell = k.cell
  UNION ALL
  SELECT n.id, CASE WHEN absent THEN c.missing ELSE CASE n.col
$ranges
    END END,
    NOT absent, NOT absent, NOT absent AND x IS NULL, x < lowest OR x > highest, c.linear, CASE
      WHEN abs(x - centre) <= near THEN 0e0
      WHEN abs(x - centre) > far THEN sign(x - centre) * $farthest ELSE (x - centre) / scale END
  FROM tb_numbers AS n LEFT JOIN tb_scales AS c ON c.col = n.col
),
$more_tables-- SQLite parses a table's definition again at each mention, so tb_found is mentioned only once here.
tb_features(id, feature, amount) AS MATERIALIZED (
  SELECT t.$tb_row, 0, CAST(1 AS DOUBLE PRECISION) FROM tb_rows AS t
  UNION ALL
  SELECT id, CASE degree WHEN 0 THEN feature ELSE linear + degree - 1 END,
    CASE degree WHEN 0 THEN 1e0 WHEN 1 THEN z ELSE z * z END
  FROM tb_found CROSS JOIN (SELECT 0 AS degree UNION ALL SELECT 1 UNION ALL SELECT 2) AS degrees
  WHERE degree = 0 OR z IS NOT NULL$more_selects
),

-- The classes of each row from its label down. A tie goes to the last.
tb_ranked AS MATERIALIZED (
  SELECT id, class, score * $sharpness AS odds,
    row_number() OVER (PARTITION BY id ORDER BY $rank DESC, class DESC) AS place
  FROM (
    SELECT f.id, w.class, sum(f.amount * w.weight) AS score
    FROM tb_features AS f JOIN tb_weights AS w ON w.feature = f.feature GROUP BY f.id, w.class
  ) AS scores
),
-- A row with an unreadable number is left out here, and so gets no answer. With = 0 in place of < 1,
-- PostgreSQL would expect one row, and join the rest to it in quadratic time.
tb_readable AS MATERIALIZED (
  SELECT id, count(*) FILTER (WHERE present) AS n_present, count(*) FILTER (WHERE outside) < 1
    AND count(*) FILTER (WHERE known) > $familiarity * count(*) FILTER (WHERE present) AS familiar
  FROM tb_found GROUP BY id HAVING count(*) FILTER (WHERE faulty) < 1
),
