// Sends every form to the Owner API as JSON. A form, or the button pressed, says:
//   data-post     the route
//   data-confirm  a question to ask first
//   data-show     a <template> in which to show the reply, for secrets that are given once
//   data-then     "reload"; otherwise the page is only refreshed
import { follow, refresh } from "./live.js";

/** @typedef {Record<string, unknown>} Fields */

/**
 * @param {string} path
 * @param {Fields} body
 * @returns {Promise<Fields>}
 */
async function post(path, body) {
  const reply = await fetch(`/api/v1${path}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  }).catch(() => {
    throw new Error("The server did not answer. It may or may not have acted: check the page before you try again.");
  });
  const result = await reply.json();
  if (!reply.ok) throw new Error(result.message);
  return result;
}

/** @param {HTMLFormElement} form */
function fields(form) {
  /** @type {Fields} */
  const body = {};
  for (const [name, value] of new FormData(form)) {
    if (value !== "") body[name] = value;
  }
  return body;
}

/**
 * @param {string} templateId
 * @param {Fields} reply
 */
function show(templateId, reply) {
  const template = /** @type {HTMLTemplateElement} */ (document.getElementById(templateId));
  const content = document.createElement("div");
  content.className = "stack";
  content.append(template.content.cloneNode(true));
  for (const slot of content.querySelectorAll("[data-field]")) {
    const text = [reply[slot.getAttribute("data-field") ?? ""]].flat().join("\n");
    if (slot instanceof HTMLImageElement) slot.src = text;
    else slot.textContent = text;
  }
  const close = content.appendChild(document.createElement("button"));
  close.textContent = "Close";
  document.querySelector("dialog")?.remove();
  const dialog = document.body.appendChild(document.createElement("dialog"));
  dialog.ariaLabel = content.querySelector("h2")?.textContent ?? null;
  dialog.append(content);
  close.onclick = dialog.onclose = () => dialog.remove();
  dialog.showModal();
}

/**
 * @param {HTMLFormElement} form
 * @param {unknown} error
 */
function complain(form, error) {
  const notice = document.createElement("p");
  notice.className = "notice bad problem";
  notice.role = "alert";
  notice.textContent = error instanceof Error ? error.message : String(error);
  if (form.isConnected) form.append(notice);
  else document.getElementById("main")?.prepend(notice);
}

document.addEventListener("submit", async (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  const settings = { ...form.dataset, ...event.submitter?.dataset };
  if (!settings.post) return;
  event.preventDefault();
  if (form.ariaBusy || (settings.confirm && !confirm(settings.confirm))) return;
  for (const old of document.querySelectorAll(".problem")) old.remove();
  form.ariaBusy = "true";
  try {
    const reply = await post(settings.post, fields(form));
    if (settings.then === "reload") return location.reload();
    form.reset();
    if (settings.show) show(settings.show, reply);
    await refresh();
  } catch (error) {
    if (document.body.dataset.member) await refresh();
    complain(form, error);
  } finally {
    form.ariaBusy = null;
  }
});

follow();
