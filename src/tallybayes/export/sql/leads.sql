-- A row is familiar only if its likeliest class leads the next few by enough, for a row of its length.
tb_leads AS MATERIALIZED (
  SELECT id, max(class) FILTER (WHERE likeliest = 1) AS class,
    sum(CASE WHEN gap > $max_gap THEN $max_gap ELSE gap END) / $n_rivals AS mean_gap
  FROM (
    SELECT id, class, max(odds) OVER (PARTITION BY id) - odds AS gap,
      row_number() OVER (PARTITION BY id ORDER BY odds DESC, class DESC) AS likeliest
    FROM tb_ranked
  ) AS gaps WHERE likeliest <= $last_rival GROUP BY id
),
tb_leading AS MATERIALIZED (
  SELECT r.id, familiar AND mean_gap / power(1e0 + n_present, $lead_power) >= c.min_lead AS familiar
  FROM tb_readable AS r LEFT JOIN tb_leads AS l ON l.id = r.id LEFT JOIN tb_classes AS c ON c.class = l.class
),
