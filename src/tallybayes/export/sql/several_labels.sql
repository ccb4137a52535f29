-- A row comes back once for each label that it is given, likeliest first, or once if it is given none.
tb_chosen AS MATERIALIZED (
  SELECT s.id, c.label, c.threshold, odds, place, odds >= cutoff OR (
      $at_least_one AND place = 1 AND count(*) FILTER (WHERE odds >= cutoff) OVER (PARTITION BY s.id) = 0
    ) AS given
  FROM $ranked AS s LEFT JOIN tb_classes AS c ON c.class = s.class JOIN tb_readable AS r ON r.id = s.id
),
tb_sure AS MATERIALIZED (
  SELECT c.id, familiar AND min(CASE WHEN given THEN odds ELSE -odds END) >= $threshold
    AND count(*) FILTER (WHERE given AND odds < threshold) < 1 AS sure
  FROM tb_chosen AS c JOIN tb_readable AS r ON r.id = c.id GROUP BY c.id, familiar
)
SELECT t.*, c.label AS $predicted,
  CASE WHEN c.odds > 700 THEN 1e0 WHEN c.odds < -700 THEN 0e0 ELSE 1 / (1 + exp(-c.odds)) END AS $probability,
  s.sure AS $sure
FROM tb_rows AS t LEFT JOIN tb_sure AS s ON s.id = t.$tb_row
  LEFT JOIN tb_chosen AS c ON c.id = t.$tb_row AND c.given
ORDER BY t.$tb_row, c.place
