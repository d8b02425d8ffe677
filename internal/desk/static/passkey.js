// Passkeys. The server speaks WebAuthn's JSON forms, which browsers convert themselves.

/** @param {Credential | null} credential */
function answer(credential) {
  if (!(credential instanceof PublicKeyCredential)) throw new Error("No passkey was given.");
  return credential.toJSON();
}

/** @param {any} options */
export async function getPasskey(options) {
  return answer(await navigator.credentials.get({ publicKey: PublicKeyCredential.parseRequestOptionsFromJSON(options) }));
}

/** @param {any} options */
export async function makePasskey(options) {
  return answer(await navigator.credentials.create({ publicKey: PublicKeyCredential.parseCreationOptionsFromJSON(options) }));
}
