import * as fc from "fast-check";

// A mutation is three numbers: which change, where, and with what. So it shrinks apart from what it changes.
const number = fc.noBias(fc.nat(99_999));
const mutation = fc.tuple(number, number, number);
export const mutations = (maxLength) => fc.array(mutation, { maxLength, size: "max" });

export const pick = (list, index) => list[index % list.length];

const ODD_NUMBERS = [0, -1, 1.5, 2 ** 53 - 1, 2 ** 53, 1e308];
const ODD_VALUES = [
  ...[undefined, null, true, ...ODD_NUMBERS],
  ...["", " ", "__proto__", "constructor", "/", "/-", "/__proto__/x", "\ud800", "\0", "a\nb", "$&"],
  ...["user", "tool", "system", "activity", "reasoning", "a2ui-surface", "on_interrupt"],
  ...[[], [null], [[]], [{}], {}, { type: "text" }, JSON.parse('{"__proto__":{"a":1}}'), { toString: 1 }],
];

/** Every member of a value, however deep, as its holder and key. */
function placesIn(value) {
  if (typeof value !== "object" || value === null) return [];
  return Object.keys(value).flatMap((key) => [{ holder: value, key }, ...placesIn(value[key])]);
}

const idsAmong = (places) => places.filter(({ key }) => /(^i|I|_i)d$/.test(key));

const copy = (value) => (value === undefined ? undefined : JSON.parse(JSON.stringify(value)));

/** Changes one member of `target`. What it borrows from `whole` makes ids and fields collide. */
export function corrupt(target, whole, where, what) {
  const places = placesIn(target);
  if (places.length === 0) return;
  const { holder, key } = pick(places, where);
  const others = placesIn(whole);
  const other = pick(others, what >> 2);
  const ids = idsAmong(others);
  const id = pick(ids.length > 0 ? ids : others, what >> 2);
  if (typeof holder[key] === "number" && what % 2 === 0) holder[key] = pick(ODD_NUMBERS, what >> 1);
  else if (what % 4 === 0) holder[key] = copy(pick(ODD_VALUES, what >> 2));
  else if (what % 4 === 1) holder[key] = copy(other.holder[other.key]);
  else if (what % 4 === 2) target[other.key] = copy(other.holder[other.key]);
  else {
    const own = idsAmong(places);
    const place = pick(own.length > 0 ? own : places, where);
    place.holder[place.key] = copy(id.holder[id.key]);
  }
}

/** Gives one thing another's id, or an odd one, everywhere. That tends to leave a stream valid. */
function rename(events, context, where, what) {
  const valuesOf = (places) => [...new Set(places.map(({ holder, key }) => holder[key]))];
  const places = idsAmong(placesIn(events));
  const from = pick(valuesOf(places), where);
  const to = pick([...valuesOf(idsAmong(placesIn([events, context]))), "", "__proto__"], what);
  for (const { holder, key } of places) if (holder[key] === from) holder[key] = copy(to);
}

/** Drops, repeats, swaps, moves, retypes and corrupts events. `names` are the values of their `typeKey`. */
export function mutateEvents(given, changes, { typeKey, names, context = [] }) {
  let events = copy(given);
  for (const [change, where, what] of changes) {
    if (events.length === 0) break;
    const [at, other] = [where % events.length, what % events.length];
    const field = () => corrupt(events[at], [events, context], Math.floor(where / events.length), what);
    pick(
      [
        () => events.splice(at, 1),
        () => events.splice(other, 0, copy(events[at])),
        () => events.splice(other, 0, ...events.splice(at, 1)),
        () => Object.assign(events, { [at]: events[other], [other]: events[at] }),
        () => Object.assign(events[at], { [typeKey]: pick(names, what) }),
        () => rename(events, context, where, what),
        () => rename(events, context, where, what),
        field,
        field,
      ],
      change,
    )();
    events = copy(events);
  }
  return events;
}

/** Cuts short, drops from, repeats within, flips and inserts into a list of bytes or UTF-16 units. */
export function mutateUnits(given, changes, insertions) {
  let units = [...given];
  for (const [change, where, what] of changes) {
    const at = where % (units.length + 1);
    const span = 1 + (what % 8);
    units = pick(
      [
        () => units.slice(0, at),
        () => units.toSpliced(at, span),
        () => units.toSpliced(at, 0, ...units.slice(at, at + span)),
        () => units.map((unit, index) => (index === at ? unit ^ (1 << (what % 8)) : unit)),
        () => units.toSpliced(at, 0, ...pick(insertions, what)),
        () => units.toSpliced(at, 0, ...pick(insertions, what)),
      ],
      change,
    )();
  }
  return units;
}

export function mutateText(text, changes, insertions) {
  const unitsOf = (part) => part.split("").map((unit) => unit.charCodeAt(0));
  return String.fromCharCode(...mutateUnits(unitsOf(text), changes, insertions.map(unitsOf)));
}
