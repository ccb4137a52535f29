// Dates. Each part of one, such as its weekday, is a category.

const TIME = String.raw`(?:[T ](\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?(?: ?([AP])M)?(?: ?(?:Z|UTC|[+-]\d\d[\d:]*))?)?$`;
const YEAR_FIRST = new RegExp(String.raw`^(\d{4})([-/])(\d\d?)\2(\d\d?)${TIME}`, "i");
const YEAR_LAST = new RegExp(String.raw`^(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)${TIME}`, "i");

/** The year, month and day of a date that ends with its year, or none if the order leaves them in doubt. */
function yearMonthDay(left, right, year, order) {
  const isShort = year.length === 2;
  if (!order && (isShort || (left !== right && left <= 12 && right <= 12))) return [];
  const fullYear = isShort ? 1969 + ((Number(year) + 31) % 100) : Number(year);
  return (order ? order === "dmy" : left > 12) ? [fullYear, right, left] : [fullYear, left, right];
}

/** A date's weekday, month and hour, each from 0, or null if the value is no date. A Date is read in UTC. */
function asDate(value, column, order) {
  const text = trimmed(asText(value instanceof Date ? value.toJSON() : value, column));
  const found = YEAR_FIRST.exec(text) ?? YEAR_LAST.exec(text);
  if (!found) return null;
  const [, a, , b, c, hours = 0, minutes = 0, seconds = 0, half] = found;
  const [year, month, day] = a.length === 4 ? [a, b, c].map(Number) : yearMonthDay(Number(a), Number(b), c, order);
  const date = new Date(0);
  date.setUTCFullYear(year, month - 1, day);
  const isDay = year >= 1 && date.getUTCMonth() === month - 1 && date.getUTCDate() === day;
  const isTime = (half ? hours >= 1 && hours <= 12 : hours <= 23) && minutes <= 59 && seconds <= 60;
  if (!isDay || !isTime) return null;
  const hour = half ? (hours % 12) + (half.toUpperCase() === "P" ? 12 : 0) : Number(hours);
  return { weekday: (date.getUTCDay() + 6) % 7, month: month - 1, hour };
}

function dateColumn(column) {
  const { input, order, part, names } = column;
  const add = categoryColumn(column);
  return (value, totals) => add(names[asDate(value, input, order)?.[part]], totals);
}
