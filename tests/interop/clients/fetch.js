// Reads requests and prints answers, one a line, as drivers.py describes.
import { readFileSync } from "node:fs";

for (const line of readFileSync(0, "utf8").split("\n")) {
  const [method, url, framing, content, ...fields] = line.split("\t");
  const bytes = Buffer.from(content, "base64");
  const body = framing === "chunked" ? new Blob([bytes]).stream() : bytes;
  const response = await fetch(url, {
    method,
    headers: fields.map((field) => field.split(/: (.*)/, 2)),
    body: bytes.length ? body : undefined,
    duplex: "half",
    redirect: "manual",
  });
  const headers = [...response.headers].map(([name, value]) => `${name}: ${value}`);
  console.log([response.status, Buffer.from(await response.arrayBuffer()).toString("base64"), ...headers].join("\t"));
}
