// Requests about one photo. Each brings the photo up to date with what the server has saved.

export const urlOf = (route, query) => `${route}?${new URLSearchParams(query)}`;

export async function ask(url, options, photo) {
  let response, reply;
  try {
    response = await fetch(url, options);
    reply = await response.json();
  } catch {
    throw new Error("no answer: is lil-tf ui still running?");
  }
  if (reply.photo && !(reply.photo.time < photo.time)) Object.assign(photo, reply.photo);
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

export function post(action, photo, fields) {
  const headers = { "Content-Type": "application/json" };
  const options = { method: "POST", headers, body: JSON.stringify(fields) };
  return ask(urlOf(`photos/${action}`, { name: photo.name }), options, photo);
}

export async function upload(photo) {
  const { maxBytes, tooLarge } = document.getElementById("files").dataset;
  if (photo.file.size > Number(maxBytes)) throw new Error(tooLarge);
  const body = await photo.file.arrayBuffer().catch(() => {
    throw new Error("cannot be read: if it is a folder, drop the photos inside it");
  });
  await ask(urlOf("photos", { name: photo.name, rank: photo.rank }), { method: "POST", body }, photo);
  photo.file = null;
}
