-- Crosses. A binning divides a column's values into bins. A category's last bin holds any unlisted value,
-- and a number's holds a missing one. SQLite indexes these tables most reliably in inner joins.
tb_binnings(binning, col, last_bin) AS MATERIALIZED (VALUES
  $binnings
),
tb_bin_values(binning, cell, bin) AS MATERIALIZED (VALUES
  $values
),
tb_bin_ranges(binning, col, low, high, bin) AS MATERIALIZED (VALUES
  $ranges
),
tb_bins(id, binning, bin) AS MATERIALIZED (
  SELECT k.id, b.binning, coalesce(v.bin, b.last_bin)
  FROM tb_keys AS k JOIN tb_binnings AS b ON b.col = k.col
    LEFT JOIN tb_bin_values AS v ON v.binning = b.binning AND v.cell = k.cell
  UNION ALL
  SELECT n.id, r.binning, r.bin
  FROM tb_numbers AS n JOIN tb_bin_ranges AS r ON r.col = n.col
    AND coalesce(n.x, $missing) >= r.low AND coalesce(n.x, $missing) < r.high
),
-- A row's cell in a cross is a number that has a digit for each of its bins, and then the cross's index.
tb_members(binning, cross_index, place) AS MATERIALIZED (VALUES
  $members
),
tb_row_cells AS MATERIALIZED (
  SELECT b.id, CAST(m.cross_index + sum(b.bin * CAST(m.place AS BIGINT)) AS BIGINT) AS cell
  FROM tb_bins AS b JOIN tb_members AS m ON m.binning = b.binning GROUP BY b.id, m.cross_index
),
tb_known_cells(cell, feature) AS MATERIALIZED (VALUES
  $cells
),
