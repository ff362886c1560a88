/* A client that ends its requests but keeps the socket. It waits for the broker to end too. */
#include "../../../hook/examples/broker.h"
#include <stdlib.h>
#include <unistd.h>

int main(void)
{
    int requests = atoi(getenv(SOCKET_VARIABLE));
    char byte;
    return shutdown(requests, SHUT_WR) || read(requests, &byte, 1);
}
