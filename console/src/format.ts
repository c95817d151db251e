export function dollars(usd: number): string {
  // A call can cost a thousandth of a cent, which must not read as nothing.
  const digits = usd !== 0 && Math.abs(usd) < 0.1 ? { maximumSignificantDigits: 2 } : {};
  const text = usd.toLocaleString("en-US", { style: "currency", currency: "USD", ...digits });
  return /\.\d$/.test(text) ? `${text}0` : text;
}

export function duration(seconds: number): string {
  if (seconds < 10) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}

const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "short" });

export function relativeTime(time: number, now: number): string {
  const minutes = (time - now) / 60_000;
  if (Math.abs(minutes) < 1) return minutes > 0.1 ? "within a minute" : "just now";
  if (Math.abs(minutes) < 60) return RELATIVE.format(Math.round(minutes), "minute");
  if (Math.abs(minutes) < 48 * 60) return RELATIVE.format(Math.round(minutes / 60), "hour");
  return RELATIVE.format(Math.round(minutes / (24 * 60)), "day");
}

export function count(number: number, noun: string): string {
  return `${number.toLocaleString("en-US")} ${noun}${number === 1 ? "" : "s"}`;
}

/** Only all and none are 100% and 0%. */
export function percent(share: number): string {
  const rounded = Math.round(share * 100);
  return `${share === 0 || share === 1 ? rounded : Math.min(Math.max(rounded, 1), 99)}%`;
}
