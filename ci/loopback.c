/* Preloaded into a Linux program, makes a socket that would listen everywhere listen on 127.0.0.1.
 * PyFlink's gRPC servers have no setting for that. Unlike a network namespace, it needs no
 * privilege. Build it with: cc -shared -fPIC -o loopback.so loopback.c */
#include <arpa/inet.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int fd, const struct sockaddr *wanted, socklen_t size) {
    union {
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } own = {0};
    if (size > sizeof own) return (int)syscall(SYS_bind, fd, wanted, size);
    memcpy(&own, wanted, size);
    if (own.v4.sin_family == AF_INET && own.v4.sin_addr.s_addr == htonl(INADDR_ANY))
        own.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    if (own.v6.sin6_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&own.v6.sin6_addr))
        inet_pton(AF_INET6, "::ffff:127.0.0.1", &own.v6.sin6_addr);
    return (int)syscall(SYS_bind, fd, &own, size);
}
