/* A socket's ends as parts of a note, each a `sockaddr`. */
#pragma once

#include "scratch.h"

enum end { LOCAL, PEER };

INLINE void write_unix_end(struct scratch *scratch, struct unix_sock *socket)
{
	struct unix_address *address = READ(socket->addr);
	u16 unnamed = AF_UNIX;
	if (address)
		write_bytes(scratch, &address->name, READ(address->len));
	else
		write_bytes(scratch, &unnamed, sizeof unnamed);
}

/* Leaves the part empty for other families. */
INLINE void write_end(struct scratch *scratch, const enum end end, struct sock *any)
{
	struct sock_common *socket = (void *)any;
	struct {
		u16 family, port;
		u32 ipv4;
		u8 ipv6[16];
		u32 scope;
	} address = { .family = READ(socket->skc_family) };
	address.port = end == PEER ? READ(socket->skc_dport) : __builtin_bswap16(READ(socket->skc_num));

	if (address.family == AF_INET) {
		address.ipv4 = end == PEER ? READ(socket->skc_daddr) : READ(socket->skc_rcv_saddr);
		write_bytes(scratch, &address, 16);
	} else if (address.family == AF_INET6 && EXISTS(socket->skc_v6_daddr)) {
		read_kernel(address.ipv6, sizeof address.ipv6,
			    end == PEER ? &socket->skc_v6_daddr : &socket->skc_v6_rcv_saddr);
		write_bytes(scratch, &address, sizeof address);
	} else if (address.family == AF_UNIX && EXISTS(((struct unix_sock *)any)->addr)) {
		struct unix_sock *own = (void *)any;
		write_unix_end(scratch, end == PEER ? (void *)READ(own->peer) : own);
	}
	end_part(scratch, end);
}
