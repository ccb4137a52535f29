-- Confidence is the log-odds of the row's label. No argument of exp is far from 0 in either direction.
tb_best AS MATERIALIZED (
  SELECT id, max(class) FILTER (WHERE place = 1) AS class,
    max(odds) FILTER (WHERE place = 1) - max(runner_up) - ln(
      sum(exp(CASE WHEN place = 1 OR odds - runner_up < -700 THEN -700 ELSE odds - runner_up END))
    ) AS confidence
  FROM (
    SELECT *, max(CASE WHEN place > 1 THEN odds END) OVER (PARTITION BY id) AS runner_up FROM tb_ranked
  ) AS ranked GROUP BY id
),
tb_answers AS MATERIALIZED (
  SELECT b.id, c.label AS predicted,
    CASE WHEN confidence < -700 THEN 0e0 WHEN confidence < 700 THEN 1 / (1 + exp(-confidence)) ELSE 1e0 END
      AS probability,
    familiar AND coalesce(confidence, 0e0) >= c.threshold AS sure
  FROM tb_best AS b LEFT JOIN tb_classes AS c ON c.class = b.class JOIN $readable AS r ON r.id = b.id
)
SELECT t.*, a.predicted AS $predicted, a.probability AS $probability, a.sure AS $sure
FROM tb_rows AS t LEFT JOIN tb_answers AS a ON a.id = t.$tb_row
ORDER BY t.$tb_row
