// Crosses. A row's cell in a cross is a word: the cross's index in two digits, then a digit for each bin.

/** A function from a column's value to its bin. The last bin is for a missing number, or an unlisted value. */
function binFinder({ edges, groups }) {
  if (edges) return (x) => (Number.isNaN(x) ? edges.length + 1 : passing(edges.length, (at) => edges[at] <= x));
  const bins = new Map(groups.flatMap((group, bin) => group.map((value) => [value, bin])));
  return (value) => bins.get(value) ?? groups.length;
}

/** It reads no value of its own, but those that the other columns have left in the totals. */
function crossesColumn({ binnings, crosses, words }) {
  const cells = new Table(words);
  const finders = binnings.map(binFinder);
  return (_, totals) => {
    const digits = binnings.map(({ column }, at) => finders[at](totals.values.get(column)).toString(36));
    crosses.forEach((members, index) => {
      const word = index.toString(36).padStart(2, "0") + members.map((at) => digits[at]).join("");
      cells.add(hash(utf8(codePoints(word))), totals.scores);
    });
  };
}
