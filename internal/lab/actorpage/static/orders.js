import { api, attempt, byId, make, start } from "./client.js";

/**
 * @typedef {object} View
 * @property {number} revision
 * @property {string} service
 * @property {{orderId: string}} target
 * @property {{number: number, title: string, note: string}} desk
 * @property {{id: string, label: string}[]} actions
 * @property {{id: string, desk: number, reader: string, quantity: number, basedOn: string | null}[]} records
 * @property {boolean} readerAvailable
 * @property {{message: string} | null} lastResult
 */

/** @param {string | null} id */
function reference(id) {
  const cell = make("td", id ?? "–");
  cell.className = "code";
  return cell;
}

const step = start("/api/workspace", (/** @type {View} */ view) => {
  byId("subject").textContent = `${view.service} · ${view.target.orderId}`;
  byId("title").textContent = `Desk ${view.desk.number}: ${view.desk.title}`;
  byId("note").textContent = view.desk.note;
  byId("choices").replaceChildren(
    ...view.actions.map((action) => {
      const button = make("button", action.label);
      button.onclick = attempt(() => step({ type: "choose", actionId: action.id }));
      return button;
    }),
  );
  byId("result").textContent = view.lastResult?.message ?? "";
  byId("progress").textContent = `Revision ${view.revision}`;
  byId("records").replaceChildren(
    ...view.records.map((r) =>
      make("tr", make("td", String(r.desk)), make("td", r.reader), make("td", String(r.quantity)), reference(r.id), reference(r.basedOn)),
    ),
  );
  byId("none").hidden = view.records.length > 0;
  byId("table").hidden = view.records.length === 0;
  byId("locked").hidden = view.readerAvailable;
  byId("read").disabled = !view.readerAvailable;
});

byId("read").onclick = attempt(async () => {
  const { credential } = await api("/api/credential");
  const order = await api("/api/credential/read", { credential });
  byId("record").textContent = `${order.orderId}: quantity ${order.quantity}`;
});
