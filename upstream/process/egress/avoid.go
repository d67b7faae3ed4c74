package egress

import (
	"context"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const lookupTimeout = 5 * time.Second

// Services are the gateway's own, which no process may reach.
type Services struct {
	// Addresses are hosts and ports. Port 0 stands for any that this process listens on.
	Addresses []string
	// Ports are refused on any address, since a replica, or a pod behind a Service, has one that nobody has told us.
	Ports []string
	// Servers are the hosts and ports of its MCP servers. One on this machine may trust whoever can reach it there.
	Servers []string
}

// metadataServices give a cloud machine's credentials to any program on it.
var metadataServices = []netip.Addr{
	netip.MustParseAddr("169.254.169.254"), // nearly every cloud
	netip.MustParseAddr("169.254.170.2"),   // Amazon ECS
	netip.MustParseAddr("169.254.170.23"),  // Amazon EKS
	netip.MustParseAddr("fd00:ec2::254"),
	netip.MustParseAddr("fd00:ec2::23"),
	netip.MustParseAddr("fd20:ce::254"),    // Google Cloud
	netip.MustParseAddr("168.63.129.16"),   // Azure
	netip.MustParseAddr("100.100.100.200"), // Alibaba Cloud
	netip.MustParseAddr("fd00:100::100:200"),
	netip.MustParseAddr("192.0.0.192"), // Oracle Cloud
	netip.MustParseAddr("fd00:c1::a9fe:a9fe"),
	netip.MustParseAddr("169.254.42.42"), // Scaleway
	netip.MustParseAddr("fd00:42::42"),
	netip.MustParseAddr("169.254.0.23"),      // Tencent Cloud
	netip.MustParseAddr("fd00:a9fe:a9fe::1"), // Akamai
	netip.MustParseAddr("fe80::a9fe:a9fe"),   // OpenStack
}

// dnsPort stays open, since some clouds' resolvers have the address of their metadata service.
const dnsPort = "53"

// AddStore adds the addresses of a database, with their ports and the ones that its kind usually has.
func (s *Services) AddStore(addresses []string, usualPorts ...string) {
	s.Addresses = append(s.Addresses, addresses...)
	s.Ports = append(s.Ports, usualPorts...)
	for _, address := range addresses {
		_, port, _ := net.SplitHostPort(address)
		if port != "80" && port != "443" { // the whole web is on these
			s.Ports = append(s.Ports, port)
		}
	}
}

// Avoid returns a check that refuses some services, and the clouds' metadata services. Naming a host exempts it from
// all but Addresses, though a public name never stands for a metadata service. It looks a name up only for
// a connection to a port that is refused.
func Avoid(services func() Services, named []Named) func(netip.AddrPort) bool {
	return func(to netip.AddrPort) bool {
		own := services()
		to = netip.AddrPortFrom(to.Addr().Unmap().WithZone(""), to.Port())
		port := strconv.Itoa(int(to.Port()))
		switch {
		case own.hasAddress(to):
			return false
		case own.hasLocalServer(to):
			return isNamed(named, to.Addr(), port)
		case slices.Contains(metadataServices, to.Addr()) && port != dnsPort:
			return isNamed(slices.DeleteFunc(slices.Clone(named), isPublicName), to.Addr(), port, "")
		case slices.Contains(own.Ports, port):
			return isNamed(named, to.Addr(), port, "")
		}
		return true
	}
}

// hasAddress also reports true if it cannot look a name up.
func (s *Services) hasAddress(to netip.AddrPort) bool {
	return slices.ContainsFunc(s.Addresses, func(address string) bool {
		host, port, _ := net.SplitHostPort(address)
		if port != strconv.Itoa(int(to.Port())) && (port != "0" || !isOwnPort(to.Port())) {
			return false
		}
		found, err := hasAddress(host, to.Addr())
		return found || err != nil
	})
}

func (s *Services) hasLocalServer(to netip.AddrPort) bool {
	return slices.ContainsFunc(s.Servers, func(address string) bool {
		host, port, _ := net.SplitHostPort(address)
		if port != strconv.Itoa(int(to.Port())) || !isLocal(to.Addr()) {
			return false
		}
		found, _ := hasAddress(host, to.Addr()) // this machine's own names need no resolver
		return found
	})
}

// isPublicName reports a name whose owner, who may have written the server, can give it any address. The clouds' own
// names are those such as "metadata" and "metadata.google.internal".
func isPublicName(n Named) bool {
	name := strings.ToLower(strings.TrimSuffix(n.Host, "."))
	_, notIP := netip.ParseAddr(name)
	isCloudsOwn := strings.HasSuffix(name, ".internal") || name == "metadata.goog" || name == "metadata.tencentyun.com"
	return notIP != nil && strings.Contains(name, ".") && !isCloudsOwn
}

// isNamed reports whether an address is named with one of some ports.
func isNamed(named []Named, address netip.Addr, ports ...string) bool {
	return slices.ContainsFunc(named, func(n Named) bool {
		if !slices.Contains(ports, n.Port) {
			return false
		}
		found, _ := hasAddress(n.Host, address)
		return found
	})
}

func isOwnPort(port uint16) bool {
	descriptors, err := os.ReadDir("/dev/fd")
	return err != nil || slices.ContainsFunc(descriptors, func(entry os.DirEntry) bool {
		fd, _ := strconv.Atoi(entry.Name())
		if listens, _ := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_ACCEPTCONN); listens == 0 {
			return false
		}
		switch address, _ := syscall.Getsockname(fd); address := address.(type) {
		case *syscall.SockaddrInet4:
			return address.Port == int(port)
		case *syscall.SockaddrInet6:
			return address.Port == int(port)
		}
		return false
	})
}

func hasAddress(host string, to netip.Addr) (bool, error) {
	// A service on this machine may listen on any of its addresses.
	if host == "" || host[0] == '/' {
		return isLocal(to), nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	return slices.ContainsFunc(addresses, func(address netip.Addr) bool {
		address = address.Unmap().WithZone("")
		return address == to || isLocal(address) && isLocal(to)
	}), err
}

func isLocal(address netip.Addr) bool {
	if address.IsLoopback() || address.IsUnspecified() {
		return true
	}
	own, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(own, func(other net.Addr) bool {
		prefix, err := netip.ParsePrefix(other.String())
		return err == nil && prefix.Addr() == address
	})
}
