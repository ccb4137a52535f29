-- A cell of a numeric or boolean type has its value as x. A duration is in seconds.
tb_cells AS MATERIALIZED (
  SELECT id, col, is_number,
    CASE WHEN type = 'bytea'::regtype AND cell <> '' THEN trim(encode(CAST(cell AS BYTEA), 'escape'), $blanks)
      WHEN type NOT IN ('float4', 'float8', 'numeric') THEN cell
      WHEN cell = 'NaN' THEN '' ELSE replace(cell, 'Infinity', 'inf') END AS cell,
    CASE WHEN cell IN ('', 'NaN', 'Infinity', '-Infinity', 'infinity', '-infinity') THEN NULL
      WHEN type = 'float4'::regtype AND is_number THEN CAST(CAST(cell AS REAL) AS DOUBLE PRECISION)
      WHEN type IN ('float4', 'float8') THEN CAST(cell AS DOUBLE PRECISION)
      WHEN type = 'bool'::regtype THEN CASE WHEN cell = 'true' THEN 1 ELSE 0 END
      -- A longer number would lose digits, so it stays text.
      WHEN type IN ('int2', 'int4', 'int8', 'numeric') THEN CASE
        WHEN length(cell) < 300 AND length(split_part(ltrim(cell, '-'), '.', 1)) <= 15 THEN CAST(cell AS DOUBLE PRECISION) END
      WHEN type = 'money'::regtype THEN CAST(CAST(cell AS MONEY) AS NUMERIC)
      WHEN type = 'interval'::regtype THEN extract(EPOCH FROM CAST(cell AS INTERVAL))
      END AS x,
    type IN ('date', 'timestamp', 'timestamptz', 'time', 'timetz')
      AND cell ~ '^([0-9]{4}-|[0-9]{2}:)[-+:.T0-9]*$$' AS is_time,
    type = 'uuid'::regtype AS is_uuid
  FROM $trimmed
),

-- A number is missing, or is x, or is unreadable. A cast that fails is an error, so the text is checked first.
tb_parsed AS MATERIALIZED (
  SELECT id, col, lower(cell) IN ($missing) AS absent, CASE
      WHEN x IS NOT NULL THEN x
      WHEN length(cell) > 1000 OR cell !~ '^[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?0*[0-9]{1,3})?$$'
        OR cell ~ '^[-+]?[1-9][0-9]{0,2},[0-9]{3}$$' THEN NULL
      WHEN abs(CAST(replace(cell, ',', '.') AS NUMERIC)) > 1e300 THEN NULL
      WHEN abs(CAST(replace(cell, ',', '.') AS NUMERIC)) < 2.5e-324 THEN 0
      ELSE CAST(replace(cell, ',', '.') AS DOUBLE PRECISION) END AS x
  FROM tb_cells WHERE is_number
),
