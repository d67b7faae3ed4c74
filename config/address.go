package config

import (
	"errors"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpgateway/mcp-gateway/internal/weburl"
)

// No error here quotes the address or a parser's message about it: a URL may hold credentials.

var hostName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)

func isIP(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

// isHostPattern reports whether host is an IP address, or a name that may start with "*.".
func isHostPattern(host string) bool {
	return isIP(host) || hostName.MatchString(strings.TrimPrefix(host, "*."))
}

func isPort(port string) bool {
	_, err := strconv.ParseUint(port, 10, 16)
	return err == nil
}

func checkListen(address string) error {
	host, port, err := net.SplitHostPort(address)
	if err != nil || !isPort(port) || host != "" && !isIP(host) && !hostName.MatchString(host) {
		return errors.New("is not a host and a port; write it like 127.0.0.1:8080")
	}
	return nil
}

// onLoopback reports whether an address to listen on, or to dial with no proxy, is a loopback one.
func onLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return weburl.IsLoopback(strings.ToLower(host))
}

// parseAllowedHost returns the host in lower case, and an IPv6 address without brackets.
func parseAllowedHost(text string) (string, error) {
	host := strings.ToLower(text)
	if ip := strings.Trim(host, "[]"); isIP(ip) {
		return ip, nil
	}
	if !isHostPattern(host) {
		return "", errors.New("is not a host name; write it like mcp.example.com or *.example.com, with no scheme or port")
	}
	return host, nil
}

// parseURL returns nil unless text has a host and one of the schemes.
func parseURL(text string, schemes ...string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || !slices.Contains(schemes, u.Scheme) {
		return nil
	}
	if u.Hostname() == "" || u.Port() != "" && !isPort(u.Port()) {
		return nil
	}
	return u
}

func parseHTTPURL(text string) (string, error) {
	text = strings.TrimSpace(text)
	if parseURL(text, "http", "https") != nil {
		return text, nil
	}
	for _, scheme := range []string{"ws", "wss", "unix", "pipe"} {
		if strings.HasPrefix(text, scheme+"://") {
			return "", errors.New("uses " + scheme + "://, which the gateway does not speak; use an http or https URL")
		}
	}
	return "", errors.New("is not an http or https URL; write it like https://mcp.example.com/mcp")
}

// parsePublicURL returns the URL without a final slash or /mcp, ready for a path to be added.
func parsePublicURL(text string) (string, error) {
	text = strings.TrimSpace(text)
	u := parseURL(text, "http", "https")
	if u == nil || u.User != nil || strings.ContainsAny(text, "?#") {
		return "", errors.New("is not an http or https URL without user, query or fragment; write it like https://mcp.example.com")
	}
	text = strings.TrimRight(text, "/")
	if strings.Trim(u.Path, "/") == "" {
		return text, nil
	}
	return strings.TrimSuffix(text, "/mcp"), nil
}

func checkProxy(text string) error {
	if text != NoProxy && parseURL(text, "http", "https", "socks5") == nil {
		return errors.New(`is not an http, https or socks5 URL; write it like http://proxy.example.com:3128, or "none"`)
	}
	return nil
}
