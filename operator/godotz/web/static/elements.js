// Every string becomes a text node, so nothing that a model wrote can become markup.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

export const h = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const TONES = {
  good: /^(Succeeded|Promoted|Merged|Healthy|Verified|Approved|Accepted)$/,
  busy: /^(Running|Verifying|Ready)$/,
  warn: /^(AwaitingApproval|Inconclusive|Offline|Suspended|Revise)$/,
  bad: /^(Failed|Rejected|Unhealthy|RolledBack)$/,
};

export const toneOf = (word) => Object.keys(TONES).find((tone) => TONES[tone].test(word)) ?? "idle";
export const badge = (word, tone = toneOf(word)) => word && h("span", { class: `badge ${tone}` }, word);
export const card = (title, ...children) => h("section", { "aria-label": title }, h("h2", {}, title), children);
export const remark = (text) => h("p", { class: "quiet" }, text);

export function dollars(amount) {
  if (amount == null) return "";
  const digits = amount && amount < 0.1 ? { maximumSignificantDigits: 3 } : {};
  return amount.toLocaleString("en-US", { style: "currency", currency: "USD", ...digits });
}

export const duration = (seconds) => (seconds < 120 ? `${seconds.toFixed(1)} s` : `${Math.round(seconds / 60)} min`);
export const moment = (text) => text && new Date(text).toLocaleString([], { dateStyle: "short", timeStyle: "medium" });

export function table(items, columns) {
  if (items === null) return remark("You may not list these. `omc ui -n NAMESPACE` shows one namespace.");
  if (!items.length) return remark("None.");
  const row = (item) => h("tr", {}, Object.values(columns).map((cell) => h("td", {}, cell(item))));
  const heading = h("tr", {}, Object.keys(columns).map((name) => h("th", {}, name)));
  return h("table", {}, h("thead", {}, heading), h("tbody", {}, items.map(row)));
}
