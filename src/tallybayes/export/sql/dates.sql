-- Dates. A typed one is read by its text, so a time with a zone is read in the session's time zone.
tb_date_raw(id, source, day_order, type, cell, typed) AS (
  $cells
),
tb_date_texts AS MATERIALIZED (
  SELECT id, source, day_order, upper(trim(coalesce(cell, ''), $blanks)) AS cell FROM tb_date_raw
),
-- A date starts with three numbers, a, b and c. These are what is left of the text after each.
tb_date_tails AS MATERIALIZED (
  SELECT *, ltrim(substr(after_b, 2), $digits) AS after_c FROM (
    SELECT *, ltrim(cell, $digits) AS after_a, ltrim(substr(ltrim(cell, $digits), 2), $digits) AS after_b
    FROM tb_date_texts
  ) AS tails
),
tb_date_pieces AS MATERIALIZED (
  SELECT id, source, day_order, substr(cell, 1, length(cell) - length(after_a)) AS a,
    substr(substr(after_a, 1, length(after_a) - length(after_b)), 2) AS b,
    substr(substr(after_b, 1, length(after_b) - length(after_c)), 2) AS c,
    substr(after_a, 1, 1) || substr(after_b, 1, 1) AS marks, suffix,
    CASE WHEN after_c = '' THEN '00:00' WHEN substr(after_c, 1, 1) NOT IN ('T', ' ') THEN ''
      ELSE CASE WHEN substr(after_c, 3, 1) = ':' THEN '0' ELSE '' END
        || substr(substr(after_c, 1, length(after_c) - length(suffix)), 2) END AS clock
  FROM (SELECT *, ltrim(substr(after_c, 2), '0123456789:.') AS suffix FROM tb_date_tails) AS tails
),
-- The clock is filled out to HH:MM:SS.F, and what follows it is cut into AM or PM and a zone.
tb_date_times AS MATERIALIZED (
  SELECT id, source, day_order, a, b, c, marks,
    clock || CASE length(clock) WHEN 5 THEN ':00.0' WHEN 8 THEN '.0' ELSE '' END AS clock,
    CASE WHEN substr(suffix, 1, 2) IN ('AM', 'PM') THEN substr(suffix, 1, 2) ELSE '' END AS half,
    CASE WHEN substr(suffix, 1, 3) IN ('AM ', 'PM ') THEN substr(suffix, 4)
      WHEN substr(suffix, 1, 2) IN ('AM', 'PM') THEN substr(suffix, 3) ELSE suffix END AS zone
  FROM (
    SELECT id, source, day_order, a, b, c, marks, clock,
      CASE WHEN substr(suffix, 1, 1) = ' ' THEN substr(suffix, 2) ELSE suffix END AS suffix
    FROM tb_date_pieces
  ) AS pieces
),
tb_date_forms AS MATERIALIZED (
  SELECT *, length(b) IN (1, 2) AND (
      length(a) = 4 AND length(c) IN (1, 2) AND marks IN ('--', '//')
      OR length(a) IN (1, 2) AND (length(c) = 4 OR length(c) = 2 AND day_order <> '') AND marks IN ('--', '//', '..'))
    AND length(clock) >= 10 AND substr(clock, 3, 1) || substr(clock, 6, 1) || substr(clock, 9, 1) = '::.'
    AND ltrim(substr(clock, 1, 2) || substr(clock, 4, 2) || substr(clock, 7, 2) || substr(clock, 10), $digits) = ''
    AND (zone IN ('', 'Z', 'UTC') OR substr(zone, 1, 1) IN ('+', '-') AND length(zone) >= 3
      AND ltrim(substr(zone, 2, 2), $digits) = '' AND ltrim(substr(zone, 4), '0123456789:') = '') AS is_date
  FROM tb_date_times
),
-- Only a cell that has the form of a date is cast, since a cast that fails is an error.
tb_date_numbers AS MATERIALIZED (
  SELECT id, source, day_order, half, length(a) = 4 AS is_year_first, length(c) = 2 AS is_short,
    CASE WHEN is_date THEN CAST(a AS INTEGER) END AS a, CASE WHEN is_date THEN CAST(b AS INTEGER) END AS b,
    CASE WHEN is_date THEN CAST(c AS INTEGER) END AS c,
    CASE WHEN is_date AND substr(clock, 4, 2) <= '59' AND substr(clock, 7, 2) <= '60'
      THEN CAST(substr(clock, 1, 2) AS INTEGER) END AS h
  FROM tb_date_forms
),
-- With no order of day and month, a date that fits both orders and differs between them gets no day.
tb_date_fields AS MATERIALIZED (
  SELECT id, source,
    CASE WHEN is_year_first THEN a WHEN is_short THEN 1969 + (c + 31) % 100 ELSE c END AS y,
    CASE WHEN is_year_first OR day_order = 'dmy' OR day_order = '' AND a > 12 THEN b ELSE a END AS m,
    CASE WHEN is_year_first THEN c WHEN day_order = 'dmy' OR day_order = '' AND a > 12 THEN a
      WHEN day_order = 'mdy' OR b > 12 OR a = b THEN b END AS d,
    CASE WHEN half = '' AND h <= 23 THEN h
      WHEN h BETWEEN 1 AND 12 THEN h % 12 + CASE WHEN half = 'PM' THEN 12 ELSE 0 END END AS h
  FROM tb_date_numbers
),
-- The weekday, from 1 for Monday, is by Sakamoto's method. It is NULL if there is no such day or time.
tb_dates AS MATERIALIZED (
  SELECT id, source, m, h, CASE WHEN h IS NOT NULL AND y >= 1 AND m BETWEEN 1 AND 12 AND d BETWEEN 1 AND CASE
      WHEN m IN (4, 6, 9, 11) THEN 30 WHEN m <> 2 THEN 31
      WHEN y % 4 = 0 AND (y % 100 <> 0 OR y % 400 = 0) THEN 29 ELSE 28 END
    THEN 1 + (5 * (from_march % 4) + 4 * (from_march % 100) + 6 * (from_march % 400)
      + CAST(substr('621462403513', m, 1) AS INTEGER) + d) % 7 END AS weekday
  FROM (SELECT *, CASE WHEN m < 3 THEN y - 1 ELSE y END AS from_march FROM tb_date_fields) AS fields
),
tb_date_columns(source, col, part) AS MATERIALIZED (VALUES
  $parts
),
tb_date_parts AS MATERIALIZED (
  SELECT d.id, c.col, CASE WHEN weekday IS NULL THEN ''
      WHEN part = 'weekday' THEN CASE weekday $weekdays END
      WHEN part = 'month' THEN CASE m $months END
      ELSE CAST(h AS TEXT) END AS cell
  FROM tb_dates AS d LEFT JOIN tb_date_columns AS c ON c.source = d.source
),
