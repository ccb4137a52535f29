-- A row is familiar only if its lead is large enough. That is how far its likeliest class is ahead of the next
-- few, for a row of its length, times the cosine between its scores and the profile of that class.
tb_profiles(class, neighbour, weight) AS MATERIALIZED (VALUES
  $profiles
),
tb_gaps AS MATERIALIZED (
  SELECT id, class, gap, avg(gap) OVER (PARTITION BY id) - gap AS centred,
    row_number() OVER likeliest_first AS nth, first_value(class) OVER likeliest_first AS likeliest
  FROM (
    SELECT id, class, CASE WHEN gap > $max_gap THEN $max_gap WHEN gap < 1e-100 THEN 0e0 ELSE gap END AS gap
    FROM (SELECT id, class, max(odds) OVER (PARTITION BY id) - odds AS gap FROM tb_ranked) AS behind
  ) AS gaps WINDOW likeliest_first AS (PARTITION BY id ORDER BY gap, class DESC)
),
tb_leads AS MATERIALIZED (
  SELECT id, likeliest, sum(gap) FILTER (WHERE nth <= $last_rival) / $n_rivals AS ahead,
    sum(centred * coalesce(weight, 0e0)) / (sqrt(sum(centred * centred)) + 1e-100) AS likeness
  FROM tb_gaps AS g LEFT JOIN tb_profiles AS p ON p.class = g.likeliest AND p.neighbour = g.class
  GROUP BY id, likeliest
),
tb_leading AS MATERIALIZED (
  SELECT r.id, familiar AND c.min_lead <= CASE WHEN likeness < 1e-100 THEN 0e0
      ELSE likeness * ahead / power(1e0 + n_present, $lead_power) END AS familiar
  FROM tb_readable AS r LEFT JOIN tb_leads AS l ON l.id = r.id
    LEFT JOIN tb_classes AS c ON c.class = l.likeliest
),
