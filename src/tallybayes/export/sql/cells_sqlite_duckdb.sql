-- A cell of a numeric or boolean type has its value as x. SQLite has no type for times, so they are text.
tb_cells AS MATERIALIZED (
  SELECT id, col, is_number,
    CASE WHEN type NOT IN ('real', 'FLOAT', 'DOUBLE') THEN cell
      WHEN cell IN ('nan', '-nan') THEN '' ELSE lower(cell) END AS cell,
    CASE WHEN type IN ('text', 'VARCHAR') OR cell IN ('', 'nan', '-nan', 'inf', '-inf', 'Inf', '-Inf') THEN NULL
      WHEN type = 'real' OR type = 'FLOAT' AND is_number THEN typed
      WHEN type IN ('FLOAT', 'DOUBLE') THEN CAST(cell AS DOUBLE)
      WHEN type = 'BOOLEAN' THEN CASE WHEN cell = 'true' THEN 1e0 ELSE 0e0 END
      -- A longer number would lose digits, so it stays text.
      WHEN type IN ('integer', 'TINYINT', 'SMALLINT', 'INTEGER', 'BIGINT', 'HUGEINT', 'UTINYINT', 'USMALLINT',
          'UINTEGER', 'UBIGINT', 'UHUGEINT') OR substr(type, 1, 7) = 'DECIMAL' AND substr(type, -1) = ')'
        THEN CASE WHEN abs(CAST(cell AS DOUBLE)) < 1e15 THEN CAST(cell AS DOUBLE) END
      -- A duration is in seconds. It is written as 2 days, as -26:00:00.5, or as both.
      WHEN type = 'INTERVAL' AND instr(cell, 'year') = 0 AND instr(cell, 'month') = 0 THEN round(1e6 * (
        CASE WHEN cell GLOB '* day*' THEN 86400 * CAST(substr(cell, 1, instr(cell, ' ')) AS DOUBLE) ELSE 0e0 END
        + CASE WHEN instr(cell, ':') = 0 THEN 0e0 ELSE
          CASE WHEN cell GLOB '*-*:*' AND NOT cell GLOB '-* [0-9]*' THEN -1 ELSE 1 END * (
            3600 * abs(CAST(substr(substr(cell, 1, instr(cell, ':') - 1),
              CASE WHEN cell GLOB '* day*' THEN instr(cell, ' day') + 5 ELSE 1 END) AS DOUBLE))
            + 60 * CAST(substr(cell, instr(cell, ':') + 1, 2) AS DOUBLE)
            + CAST(substr(cell, instr(cell, ':') + 4) AS DOUBLE)
          ) END)) / 1e6
      END AS x,
    CASE WHEN length(cell) < 8 OR type NOT IN ('text', 'DATE') AND substr(type, 1, 4) <> 'TIME' THEN FALSE ELSE
      cell GLOB '[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]'
      OR cell GLOB '[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9][ T][0-9][0-9]:[0-9][0-9]*'
        AND ltrim(substr(cell, 12), '0123456789:.+-Z') = ''
      OR cell GLOB '[0-9][0-9]:[0-9][0-9]:[0-9][0-9]*' AND ltrim(cell, '0123456789:.+-Z') = ''
      END AS is_time,
    type = 'UUID' AS is_uuid
  FROM $trimmed
),

-- A number is missing, or is x, or is unreadable. Its shape has every sign as a plus.
tb_written AS MATERIALIZED (
  SELECT id, col, x AS typed, lower(cell) IN ($missing) AS absent,
    replace(lower(cell), ',', '.') AS cell, replace(replace(lower(cell), ',', '.'), '-', '+') AS shape,
    ltrim(cell, '+-') GLOB '[1-9]*' AND cell GLOB '*,[0-9][0-9][0-9]' AND length(ltrim(cell, '+-')) <= 7 AS doubtful
  FROM tb_cells WHERE is_number
),
tb_parsed AS MATERIALIZED (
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
