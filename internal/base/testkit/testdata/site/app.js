const live = document.querySelector("#live");
const log = (line) => document.querySelector("#log").append(line + "; ");
const redraw = () => live.replaceChildren(document.querySelector("template").content.cloneNode(true));

setTimeout(() => {
  document.querySelector("#loading").remove();
  redraw();
  setInterval(redraw, 500);
}, 200);

// Spoil the first two clicks on Count: swap it under the pressed mouse, then turn it into another button.
const spoilers = [redraw, (button) => Object.assign(button, { name: "wrong", textContent: "Count down" })];
live.addEventListener("mousedown", ({ target }) => {
  const button = target.closest("[name=count]");
  if (button) spoilers.shift()?.(button);
});

live.addEventListener("change", async ({ target }) => {
  const file = target.files?.[0];
  log(`${target.name}=${file ? `${file.name}:${await file.text()}` : target.value}`);
});

live.addEventListener("click", async ({ target, isTrusted }) => {
  const name = target.closest("button")?.name;
  if (name === "erase") log(`erased=${confirm("Erase?")}`);
  else if (name === "passkey") log(`passkey=${(await createPasskey()).type}`);
  else if (name) log(`${name}=${isTrusted}`);
});

const createPasskey = () =>
  navigator.credentials.create({
    publicKey: {
      challenge: new Uint8Array(16),
      rp: { name: "Driver" },
      user: { id: new Uint8Array(8), name: "owner", displayName: "Owner" },
      pubKeyCredParams: [{ type: "public-key", alg: -7 }],
      authenticatorSelection: { residentKey: "required", userVerification: "required" },
    },
  });
