import com.sun.net.httpserver.HttpServer;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.nio.NioEventLoopGroup;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.handler.codec.http.*;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.logging.LogManager;
import org.apache.catalina.Context;
import org.apache.catalina.Wrapper;
import org.apache.catalina.startup.Tomcat;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.ServerConnector;
import org.eclipse.jetty.servlet.ServletContextHandler;
import org.eclipse.jetty.servlet.ServletHolder;

/**
 * Store tomcat|virtual|jetty|netty|jdk FOLDER: serves on loopback until its input ends, and writes
 * its port into FOLDER/port. Every 20th checkout waits 150 ms in a pool.
 */
public class Store {
    static final InetSocketAddress ANY_PORT =
            new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
    static final String DATABASE = "jdbc:h2:mem:store;DB_CLOSE_DELAY=-1";
    static final ExecutorService POOL = Executors.newFixedThreadPool(4);
    static final ExecutorService NARROW = Executors.newSingleThreadExecutor();
    static final AtomicInteger CHECKOUTS = new AtomicInteger();
    static final Object LEDGER = new Object();
    static final HttpClient CLIENT =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    static int port;

    static void sleep(int ms) {
        try {
            Thread.sleep(ms);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static String screen() {
        if (CHECKOUTS.incrementAndGet() % 20 == 0)
            sleep(150);
        return "paid";
    }

    static String pack() {
        sleep(20);
        return "packed";
    }

    static String stocktake() {
        sleep(300);
        return "counted";
    }

    static String post() {
        synchronized (LEDGER) {
            sleep(10);
        }
        return "posted";
    }

    static String search(String query) throws SQLException {
        try (Connection connection = DriverManager.getConnection(DATABASE);
                Statement plain = connection.createStatement();
                PreparedStatement prepared = connection.prepareStatement(
                        "select count(*) from orders where lower(mail) like ? and id > -7")) {
            plain.execute("select id from orders where id = 17 and mail <> '" + query + "'");
            prepared.setString(1, "%" + query + System.nanoTime());
            try (ResultSet rows = prepared.executeQuery()) {
                return rows.next() ? "found " + rows.getInt(1) : "";
            }
        }
    }

    static String relay() throws IOException, InterruptedException {
        java.net.http.HttpRequest request =
                java.net.http.HttpRequest
                        .newBuilder(URI.create("http://127.0.0.1:" + port + "/pack"))
                        .build();
        return CLIENT.send(request, BodyHandlers.ofString()).body()
                + CLIENT.sendAsync(request, BodyHandlers.ofString()).join().body();
    }

    static byte[] answer(String path, String query) {
        try {
            return (switch (path) {
                case "/checkout" -> POOL.submit(Store::screen).get();
                case "/ship" -> CompletableFuture.supplyAsync(Store::pack, NARROW).join();
                case "/pack" -> pack();
                case "/post" -> post();
case "/stocktake" -> stocktake();
                case "/search" -> search(query);
                case "/relay" -> relay();
                default -> path;
            }).getBytes(StandardCharsets.UTF_8);
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }

    static class Jakarta extends jakarta.servlet.http.HttpServlet {
        private static final long serialVersionUID = 1;

        @Override
        protected void service(jakarta.servlet.http.HttpServletRequest request,
                jakarta.servlet.http.HttpServletResponse response) throws IOException {
            if (request.getRequestURI().equals("/later")
                    && request.getDispatcherType() == jakarta.servlet.DispatcherType.REQUEST) {
                jakarta.servlet.AsyncContext later = request.startAsync();
                POOL.execute(() -> { pack(); later.dispatch(); });
                return;
            }
            response.getOutputStream().write(
                    answer(request.getRequestURI(), request.getQueryString()));
        }
    }

    static class Javax extends javax.servlet.http.HttpServlet {
        private static final long serialVersionUID = 1;

        @Override
        protected void service(javax.servlet.http.HttpServletRequest request,
                javax.servlet.http.HttpServletResponse response) throws IOException {
            if (request.getRequestURI().equals("/later")
                    && request.getDispatcherType() == javax.servlet.DispatcherType.REQUEST) {
                javax.servlet.AsyncContext later = request.startAsync();
                POOL.execute(() -> { pack(); later.dispatch(); });
                return;
            }
            response.getOutputStream().write(
                    answer(request.getRequestURI(), request.getQueryString()));
        }
    }

    static class Handler extends SimpleChannelInboundHandler<FullHttpRequest> {
        @Override
        protected void channelRead0(ChannelHandlerContext context, FullHttpRequest request) {
            URI uri = URI.create(request.uri());
            FullHttpResponse response = new DefaultFullHttpResponse(HttpVersion.HTTP_1_1,
                    HttpResponseStatus.OK,
                    Unpooled.wrappedBuffer(answer(uri.getPath(), uri.getQuery())));
            HttpUtil.setContentLength(response, response.content().readableBytes());
            context.writeAndFlush(response);
        }
    }

    static int startTomcat(String folder, boolean isVirtual) throws Exception {
        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir(folder);
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        tomcat.getConnector().setProperty("maxKeepAliveRequests", "-1");
        tomcat.getConnector().setProperty("useVirtualThreads", "" + isVirtual);
        Context context = tomcat.addContext("", folder);
        Wrapper servlet = Tomcat.addServlet(context, "store", new Jakarta());
servlet.setAsyncSupported(true);
servlet.addMapping("/*");
        tomcat.start();
        return tomcat.getConnector().getLocalPort();
    }

    static int startJetty() throws Exception {
        Server server = new Server(ANY_PORT);
        new ServletContextHandler(server, "/").addServlet(new ServletHolder(new Javax()), "/*");
        server.start();
        return ((ServerConnector) server.getConnectors()[0]).getLocalPort();
    }

    static int startNetty() throws InterruptedException {
        ServerBootstrap server = new ServerBootstrap().group(new NioEventLoopGroup(16));
        server.channel(NioServerSocketChannel.class).childHandler(new ChannelInitializer<>() {
            @Override
            protected void initChannel(Channel channel) {
                channel.pipeline().addLast(
                        new HttpServerCodec(), new HttpObjectAggregator(1000), new Handler());
            }
        });
        return ((InetSocketAddress) server.bind(ANY_PORT).sync().channel().localAddress())
                .getPort();
    }

    static int startJdk() throws IOException {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        HttpServer server = HttpServer.create(ANY_PORT, 0);
        server.createContext("/", exchange -> {
            URI uri = exchange.getRequestURI();
            byte[] body = answer(uri.getPath(), uri.getQuery());
            exchange.sendResponseHeaders(200, body.length);
            exchange.getResponseBody().write(body);
            exchange.close();
        });
        server.setExecutor(Executors.newCachedThreadPool());
        server.start();
        return server.getAddress().getPort();
    }

    public static void main(String[] args) throws Exception {
        LogManager.getLogManager().reset();
        try (Connection connection = DriverManager.getConnection(DATABASE)) {
            connection.createStatement().execute("create table orders(id int primary key, mail "
                    + "varchar) as select x, 'U' || x from system_range(1, 60000)");
        }
        port = switch (args[0]) {
            case "jetty" -> startJetty();
            case "netty" -> startNetty();
            case "jdk" -> startJdk();
            default -> startTomcat(args[1], args[0].equals("virtual"));
        };
        Files.writeString(Path.of(args[1], "port"), "" + port);
        System.out.println("ready " + ProcessHandle.current().pid());
        System.in.read();
        System.exit(0);
    }
}
