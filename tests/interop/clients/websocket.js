// websocket.js URL: holds a conversation, and prints all that it heard.
import { createHash } from "node:crypto";
import { once } from "node:events";
import WebSocket from "ws";

const heard = [];
const socket = new WebSocket(process.argv[2], ["chat"]);
socket.on("message", (data, binary) => heard.push(binary ? createHash("sha256").update(data).digest("hex") : `${data}`));
await once(socket, "open");
socket.ping("still there?");
const [pong] = await once(socket, "pong");
socket.send("grüße");
socket.send(createHash("shake256", { outputLength: 3_000_000 }).update("noise").digest());
socket.send("in two ", { fin: false });
socket.send("fragments");
socket.send("bye");
const [code, reason] = await once(socket, "close");
const { protocol, extensions } = socket;
console.log(JSON.stringify({ heard, pong: `${pong}`, code, reason: `${reason}`, protocol, extensions }));
