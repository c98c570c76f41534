// Numbers and times for people.

export const number = (value) => value?.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => (share == null ? null : `${Math.round(100 * share)}%`);
export const sentence = (text) => text[0].toUpperCase() + text.slice(1).replace(/\.?$/, ".");
export const isoTime = (utc) => new Date(utc * 1000).toISOString().slice(0, 19).replace("T", " ");

export function when(utc, zone) {
  if (utc == null) return "time unknown";
  const local = new Date(utc * 1000).toLocaleString("sv", { timeZone: zone || "UTC" });
  return zone ? local : `${local} UTC`;
}

export function duration(seconds) {
  const units = [["day", 86400], ["hour", 3600], ["minute", 60]];
  const [name, size] = units.find(([, each]) => seconds >= 2 * each) ?? ["second", 1];
  return counted(Math.max(0, Math.round(seconds / size)), name);
}
