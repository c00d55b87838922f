import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.InputStreamReader;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublisher;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.util.Arrays;
import java.util.Base64;

/** Reads requests and prints answers, one a line, as drivers.py describes. As by default, it offers h2c. */
public class Client {
  public static void main(String[] arguments) throws Exception {
    var client = HttpClient.newHttpClient();
    for (var line : new BufferedReader(new InputStreamReader(System.in)).lines().toList()) {
      var response = client.send(request(line.split("\t", -1)), HttpResponse.BodyHandlers.ofByteArray());
      System.out.print(response.statusCode() + "\t" + Base64.getEncoder().encodeToString(response.body()));
      response.headers().map().forEach((name, all) -> all.forEach(value -> System.out.print("\t" + name + ": " + value)));
      System.out.println();
    }
  }

  private static HttpRequest request(String[] words) {
    var request = HttpRequest.newBuilder(URI.create(words[1]))
        .method(words[0], body(words[2], Base64.getDecoder().decode(words[3])))
        .expectContinue(words[2].equals("expect"));
    for (var field : Arrays.copyOfRange(words, 4, words.length)) {
      var pair = field.split(": ", 2);
      request.header(pair[0], pair[1]);
    }
    return request.build();
  }

  private static BodyPublisher body(String framing, byte[] bytes) {
    if (framing.equals("chunked")) return BodyPublishers.ofInputStream(() -> new ByteArrayInputStream(bytes));
    return BodyPublishers.ofByteArray(bytes);
  }
}
