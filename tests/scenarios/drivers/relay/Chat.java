package chat;

import java.security.Principal;
import java.util.List;
import java.util.Map;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.event.EventListener;
import org.springframework.http.server.ServerHttpRequest;
import org.springframework.messaging.handler.annotation.DestinationVariable;
import org.springframework.messaging.handler.annotation.MessageMapping;
import org.springframework.messaging.handler.annotation.SendTo;
import org.springframework.messaging.simp.SimpMessagingTemplate;
import org.springframework.messaging.simp.annotation.SendToUser;
import org.springframework.messaging.simp.broker.BrokerAvailabilityEvent;
import org.springframework.messaging.simp.config.MessageBrokerRegistry;
import org.springframework.messaging.simp.user.SimpUser;
import org.springframework.messaging.simp.user.SimpUserRegistry;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.socket.WebSocketHandler;
import org.springframework.web.socket.config.annotation.EnableWebSocketMessageBroker;
import org.springframework.web.socket.config.annotation.StompEndpointRegistry;
import org.springframework.web.socket.config.annotation.WebSocketMessageBrokerConfigurer;
import org.springframework.web.socket.server.support.DefaultHandshakeHandler;

/**
 * Two servers of a chat on Spring's broker relay, which has its defaults but for the port in the
 * property {@code broker.port}. It prints the servers' ports, and runs until it is killed.
 */
@SpringBootApplication
@EnableWebSocketMessageBroker
public class Chat implements WebSocketMessageBrokerConfigurer {
    public static void main(String[] arguments) {
        System.out.println("serving on " + startServer() + " " + startServer());
    }

    private static String startServer() {
        ConfigurableApplicationContext server =
                SpringApplication.run(Chat.class, "--server.address=127.0.0.1", "--server.port=0");
        return server.getEnvironment().getProperty("local.server.port");
    }

    @Override
    public void configureMessageBroker(MessageBrokerRegistry registry) {
        registry.setApplicationDestinationPrefixes("/app");
        registry.enableStompBrokerRelay("/topic", "/queue")
                .setRelayPort(Integer.getInteger("broker.port"))
                .setUserDestinationBroadcast("/topic/unresolved-user-destination")
                .setUserRegistryBroadcast("/topic/simp-user-registry");
    }

    @Override
    public void registerStompEndpoints(StompEndpointRegistry registry) {
        registry.addEndpoint("/chat").setHandshakeHandler(new UserFromQuery());
    }

    /** A user logs in as {@code /chat?NAME}. */
    static class UserFromQuery extends DefaultHandshakeHandler {
        @Override
        protected Principal determineUser(
                ServerHttpRequest request, WebSocketHandler handler, Map<String, Object> session) {
            String name = request.getURI().getQuery();
            return () -> name;
        }
    }

    record Status(boolean available, int outages, List<String> users) {}

    @RestController
    static class Desk {
        private final SimpMessagingTemplate template;
        private final SimpUserRegistry users;
        private boolean available;
        private int outages;

        Desk(SimpMessagingTemplate template, SimpUserRegistry users) {
            this.template = template;
            this.users = users;
        }

        @EventListener
        synchronized void note(BrokerAvailabilityEvent event) {
            available = event.isBrokerAvailable();
            outages += available ? 0 : 1;
        }

        @GetMapping("/status")
        synchronized Status status() {
            return new Status(
                    available, outages, users.getUsers().stream().map(SimpUser::getName).toList());
        }

        /** Goes out on the user's own connection. */
        @MessageMapping("/say")
        @SendTo("/topic/room")
        Map<String, String> say(String text, Principal user) {
            return Map.of(user.getName(), text);
        }

        /** This and the rest go out on the system connection. */
        @MessageMapping("/announce")
        void announce(String text) {
            template.convertAndSend("/topic/room", text);
        }

        @MessageMapping("/whoami")
        @SendToUser("/queue/inbox")
        String whoami(Principal user) {
            return user.getName();
        }

        @MessageMapping("/tell/{name}")
        void tell(@DestinationVariable("name") String name, String text) {
            template.convertAndSendToUser(name, "/queue/inbox", text);
        }
    }
}
