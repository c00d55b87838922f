// websocket.js PORT: greets, then echoes.
import { WebSocketServer } from "ws";

const server = new WebSocketServer({ host: "127.0.0.1", port: Number(process.argv[2]), perMessageDeflate: true });
server.on("listening", () => console.log("listening"));
server.on("connection", (socket, request) => {
  socket.send(`welcome to ${request.url}`);
  socket.on("message", (data, binary) => {
    if (String(data) === "bye") socket.close(4000, "so long");
    else socket.send(data, { binary });
  });
});
