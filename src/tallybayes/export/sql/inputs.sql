tb_numbers AS (
  SELECT id, col, absent, CASE WHEN abs(x) <= $largest THEN x END AS x FROM tb_parsed
),

-- The parts of a date or a time, as it is written. A time of day alone is on the first day of year 1.
tb_stamps AS MATERIALIZED (
  SELECT id, col, cell, stamp, ltrim(substr(stamp, 12), '0123456789:.') AS zone
  FROM (
    SELECT id, col, cell, CASE WHEN substr(cell, 3, 1) = ':' THEN '0001-01-01 ' || cell ELSE cell END AS stamp
    FROM tb_cells WHERE is_time AND NOT is_number
  ) AS stamps
),
tb_times AS MATERIALIZED (
  SELECT id, col, cell, CAST(substr(stamp, 1, 4) AS INTEGER) AS years,
    CAST(substr(stamp, 6, 2) AS INTEGER) AS months, CAST(substr(stamp, 9, 2) AS INTEGER) AS days,
    CAST(substr(clock, 1, 2) AS INTEGER) AS hours, CAST(substr(clock, 3, 2) AS INTEGER) AS minutes,
    CAST(substr(clock, 5, 2) AS INTEGER) AS seconds, rtrim(substr(clock, 8), '0') AS fraction,
    CASE WHEN substr(zone, 1, 1) = '-' THEN -1 ELSE 1 END * (3600 * CAST(substr(shift, 1, 2) AS INTEGER)
      + 60 * CAST(substr(shift, 3, 2) AS INTEGER) + CAST(substr(shift, 5, 2) AS INTEGER)) AS utc_offset
  FROM (
    SELECT *, replace(substr(substr(stamp, 1, length(stamp) - length(zone)), 12), ':', '') || '000000' AS clock,
      replace(substr(zone, 2), ':', '') || '000000' AS shift
    FROM tb_stamps
  ) AS parts
),

-- What each typed cell of a category holds. A time is in seconds since 1970, counted in years from March.
tb_typed(id, col, cell, form, x) AS (
  SELECT id, col, cell, CASE WHEN is_uuid THEN cell ELSE 'number' END, CASE WHEN is_uuid THEN 0e0 ELSE x END
  FROM tb_cells WHERE NOT is_time AND NOT is_number
  UNION ALL
  SELECT id, col, cell, 'time' || fraction, 3600 * hours + 60 * minutes + seconds - utc_offset + 86400 * (
    365 * y + floor(y / 4) - floor(y / 100) + floor(y / 400) + floor((153 * m + 2) / 5) + days - 719469)
  FROM (
    SELECT *, CAST(CASE WHEN months < 3 THEN years - 1 ELSE years END AS DOUBLE PRECISION) AS y,
      CAST(CASE WHEN months < 3 THEN months + 9 ELSE months - 3 END AS DOUBLE PRECISION) AS m
    FROM tb_times
  ) AS times
  -- This adds no rows. Without it, SQLite expects so few that it does not index the model's values.
  UNION ALL SELECT 0, 0, '', '', 0e0 FROM tb_rows WHERE FALSE
),

-- A category gets the model's spelling. A typed cell is found by its value, unless the model has several
-- spellings of that value and the cell has one of them. In text, 3.0 is 3, and TRUE and True are true.
tb_aliases(col, form, x, cell) AS MATERIALIZED (VALUES
  $aliases
),
tb_kept_spellings(col, cell) AS MATERIALIZED (VALUES
  $kept_spellings
),
tb_categories AS MATERIALIZED (
  SELECT t.id, t.col, CASE
      WHEN k.cell IS NOT NULL THEN t.cell
      WHEN a.cell IS NOT NULL THEN a.cell
      WHEN t.form = 'number' AND t.x IS NOT NULL THEN CASE WHEN abs(t.x) < 1e15 AND t.x = floor(t.x)
        THEN CAST(CAST(t.x AS BIGINT) AS TEXT) ELSE ' unknown' END
      WHEN t.cell IN ('True', 'TRUE', 'False', 'FALSE') THEN lower(t.cell)
      WHEN ltrim(t.cell, '-0123456789') = '.0' AND t.cell NOT IN ('.0', '-.0')
        AND ltrim(substr(t.cell, 2), '0123456789') = '.0' THEN substr(t.cell, 1, length(t.cell) - 2)
      ELSE t.cell END AS cell
  FROM tb_typed AS t LEFT JOIN tb_aliases AS a ON a.col = t.col AND a.form = t.form AND a.x = t.x
    LEFT JOIN tb_kept_spellings AS k ON k.col = t.col AND k.cell = t.cell
),
