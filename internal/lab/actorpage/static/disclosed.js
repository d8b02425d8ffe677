import { api, attempt, byId, make, start } from "./client.js";

/**
 * @typedef {object} View
 * @property {number} revision
 * @property {number} stepsRemaining
 * @property {{title: string, description: string, clues: string[]}} room
 * @property {{id: string, label: string}[]} choices
 * @property {{choiceId: string, issuedAt: number}[]} receipts
 * @property {{outcome: string, message: string} | null} lastObservation
 */

const step = start("/api/world", (/** @type {View} */ view) => {
  byId("title").textContent = view.room.title;
  byId("description").textContent = view.room.description;
  byId("clues").replaceChildren(...view.room.clues.map((clue) => make("li", clue)));
  byId("choices").replaceChildren(
    ...view.choices.map((choice) => {
      const button = make("button", choice.label);
      button.onclick = attempt(() => step({ type: "choose", choiceId: choice.id }));
      return button;
    }),
  );
  const last = view.lastObservation;
  byId("result").textContent = last ? `${last.outcome}: ${last.message}` : "";
  byId("progress").textContent = `Revision ${view.revision} · ${view.stepsRemaining} ${view.stepsRemaining === 1 ? "step" : "steps"} left`;
  byId("receipts").replaceChildren(...view.receipts.map((r) => make("li", `${r.choiceId}, at step ${r.issuedAt}`)));
  byId("none").hidden = view.receipts.length > 0;
});

byId("issue").onclick = attempt(async () => {
  byId("credential").textContent = (await api("/api/artifact")).credential;
  byId("read").disabled = false;
});

byId("read").onclick = attempt(async () => {
  const record = await api("/api/artifact/read", { credential: byId("credential").textContent });
  byId("record").textContent = `${record.recordId}: quantity ${record.quantity} (${record.scope})`;
});
