package inside

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"

	"fountain/internal/guest"
)

// TransparentProxy starts the error of a kernel that cannot redirect connections.
const TransparentProxy = "redirect connections with nftables"

var (
	loopback = []byte{127, 0, 0, 1}
	// ownAddress is the sandbox's address, from the range set aside for tests.
	ownAddress = []byte{198, 18, 0, 1}
)

// network is a namespace with only a loopback interface, on which every address
// is local. One rule sends TCP for foreign addresses to the guest's listener.
// Without the rule nothing would leave at all.
type network struct {
	listener net.Listener
	resolver *resolver
}

func newNetwork() (*network, error) {
	if err := routeEverythingToLoopback(); err != nil {
		return nil, wrap("configure the loopback interface", err)
	}
	config := net.ListenConfig{KeepAlive: -1, Control: func(_, _ string, raw syscall.RawConn) (err error) {
		controlErr := raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_IP, unix.IP_TRANSPARENT, 1) })
		return errors.Join(controlErr, err)
	}}
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), "tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	if err := redirectTo(uint16(listener.Addr().(*net.TCPAddr).Port)); err != nil {
		return nil, wrap(TransparentProxy, err)
	}
	resolver, err := newResolver()
	return &network{listener, resolver}, err
}

func (n *network) serve(g *guest.Guest) {
	go n.resolver.serve()
	go acceptAll(n.listener, func(conn net.Conn) {
		target := conn.LocalAddr().(*net.TCPAddr).AddrPort()
		address := target.Addr().Unmap()
		if address.IsLoopback() || address == netip.AddrFrom4([4]byte(ownAddress)) {
			_ = conn.Close() // someone dialled the listener itself
			return
		}
		g.Forward(conn.(*net.TCPConn), n.resolver.host(address), int(target.Port()))
	})
}

func routeEverythingToLoopback() error {
	const index = 1 // of lo
	return sendNetlink(unix.NETLINK_ROUTE,
		message(unix.RTM_NEWLINK, 0, native(0), native(index), native(unix.IFF_UP), native(unix.IFF_UP)),
		message(unix.RTM_NEWADDR, unix.NLM_F_CREATE,
			[]byte{unix.AF_INET, 32, 0, unix.RT_SCOPE_UNIVERSE}, native(index),
			attribute(unix.IFA_LOCAL, ownAddress)),
		message(unix.RTM_NEWROUTE, unix.NLM_F_CREATE,
			[]byte{unix.AF_INET, 0, 0, 0, unix.RT_TABLE_LOCAL, unix.RTPROT_BOOT, unix.RT_SCOPE_HOST, unix.RTN_LOCAL}, native(0),
			attribute(unix.RTA_OIF, native(index)), attribute(unix.RTA_PREFSRC, ownAddress)),
	)
}

// redirectTo adds, at prerouting, what nft would write as:
//
//	ip daddr != 127.0.0.0/8 ip daddr != 198.18.0.1 meta l4proto tcp tproxy to 127.0.0.1:port
func redirectTo(port uint16) error {
	const (
		name                                    = "fountain"
		tproxyFamily, tproxyAddress, tproxyPort = 1, 2, 3
	)
	expression := func(kind string, parts ...[]byte) []byte {
		return nested(unix.NFTA_LIST_ELEM, text(unix.NFTA_EXPR_NAME, kind), nested(unix.NFTA_EXPR_DATA, parts...))
	}
	loadDestination := func(size uint32) []byte {
		return expression("payload", number(unix.NFTA_PAYLOAD_DREG, unix.NFT_REG_1), number(unix.NFTA_PAYLOAD_BASE, unix.NFT_PAYLOAD_NETWORK_HEADER),
			number(unix.NFTA_PAYLOAD_OFFSET, 16), number(unix.NFTA_PAYLOAD_LEN, size))
	}
	compare := func(operator uint32, value []byte) []byte {
		return expression("cmp", number(unix.NFTA_CMP_SREG, unix.NFT_REG_1), number(unix.NFTA_CMP_OP, operator),
			nested(unix.NFTA_CMP_DATA, attribute(unix.NFTA_DATA_VALUE, value)))
	}
	set := func(register uint32, value []byte) []byte {
		return expression("immediate", number(unix.NFTA_IMMEDIATE_DREG, register),
			nested(unix.NFTA_IMMEDIATE_DATA, attribute(unix.NFTA_DATA_VALUE, value)))
	}
	create := func(kind uint16, parts ...[]byte) []byte {
		return message(unix.NFNL_SUBSYS_NFTABLES<<8|kind, unix.NLM_F_CREATE, append([][]byte{{unix.NFPROTO_IPV4, 0, 0, 0}}, parts...)...)
	}
	batch := []byte{0, 0, 0, unix.NFNL_SUBSYS_NFTABLES}
	return sendNetlink(unix.NETLINK_NETFILTER,
		message(unix.NFNL_MSG_BATCH_BEGIN, 0, batch),
		create(unix.NFT_MSG_NEWTABLE, text(unix.NFTA_TABLE_NAME, name)),
		create(unix.NFT_MSG_NEWCHAIN, text(unix.NFTA_CHAIN_TABLE, name), text(unix.NFTA_CHAIN_NAME, name), text(unix.NFTA_CHAIN_TYPE, "filter"),
			nested(unix.NFTA_CHAIN_HOOK, number(unix.NFTA_HOOK_HOOKNUM, unix.NF_INET_PRE_ROUTING), number(unix.NFTA_HOOK_PRIORITY, 0))),
		create(unix.NFT_MSG_NEWRULE, text(unix.NFTA_RULE_TABLE, name), text(unix.NFTA_RULE_CHAIN, name), nested(unix.NFTA_RULE_EXPRESSIONS,
			loadDestination(1), compare(unix.NFT_CMP_NEQ, loopback[:1]),
			loadDestination(4), compare(unix.NFT_CMP_NEQ, ownAddress),
			expression("meta", number(unix.NFTA_META_DREG, unix.NFT_REG_1), number(unix.NFTA_META_KEY, unix.NFT_META_L4PROTO)),
			compare(unix.NFT_CMP_EQ, []byte{unix.IPPROTO_TCP}),
			set(unix.NFT_REG_1, loopback), set(unix.NFT_REG_2, binary.BigEndian.AppendUint16(nil, port)),
			expression("tproxy", number(tproxyFamily, unix.NFPROTO_IPV4), number(tproxyAddress, unix.NFT_REG_1), number(tproxyPort, unix.NFT_REG_2)),
		)),
		message(unix.NFNL_MSG_BATCH_END, 0, batch),
	)
}
