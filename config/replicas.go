package config

import (
	"cmp"
	"errors"
	"net"
	"regexp"
	"strings"

	"github.com/mcpgateway/mcp-gateway/internal/tree"
)

// Redis is the store that makes replicas one gateway. An empty URL means the embedded store.
type Redis struct {
	// URL is redis:// or rediss://, with any of go-redis's options; more nodes are given as addr.
	URL string
	// Username and Password override the URL's.
	Username, Password string
	// Master names a Sentinel's master; URL then leads to the sentinels.
	Master string
	// Cluster says that URL leads to a Redis Cluster.
	Cluster bool
	// CAFile is a PEM file of authorities trusted beside the system's.
	CAFile string
	// Prefix goes before every key, so that gateways can share a Redis.
	Prefix string
}

// Cluster says how replicas reach each other.
type Cluster struct {
	// Listen is the host:port for other replicas. Empty is a free port on the address that reaches Redis.
	Listen string
	// Advertise is the host:port that they dial. Empty is found from Listen.
	Advertise string
}

const defaultRedisPrefix = "mcp-gateway"

var (
	redisURL = optional(parsed(textSchema, parseRedisURL))
	anyText  = kind[string]{textSchema, value.scalar}
	// redisPrefix has no braces, which would choose a Redis Cluster slot, and no glob characters.
	redisPrefix = regexp.MustCompile(`^[\w.:/-]+$`)
)

func (r *Redis) fields() []field {
	return []field{
		{"url", urlVisible, "A redis:// or rediss:// URL. Empty means the embedded store.",
			into(&r.URL, redisURL)},
		{"username", hidden, "Overrides the URL's user.",
			into(&r.Username, anyText)},
		{"password", hidden, "Overrides the URL's password.",
			into(&r.Password, anyText)},
		{"master", visible, "The name of a Sentinel's master. The URL then leads to the sentinels.",
			into(&r.Master, anyText)},
		{"cluster", visible, "Says that the URL leads to a Redis Cluster.",
			into(&r.Cluster, boolean)},
		{"ca_file", visible, "A PEM file of certificate authorities, trusted beside the system's.",
			into(&r.CAFile, caFile)},
		{"prefix", visible, "Goes before every key, so that gateways can share a Redis. Default: mcp-gateway.",
			into(&r.Prefix, optional(checked(checkRedisPrefix)))},
	}
}

func redisKind() kind[Redis] {
	full := record((*Redis).fields, (*Redis).check, "url")
	s := schema{"anyOf": []schema{{"type": []string{"string", "null"}}, {"const": schema{}}, full.schema}}
	return kind[Redis]{s, func(v value) (r Redis, ok bool) {
		switch {
		case v.IsBlank():
		case v.Kind == tree.Scalar:
			r.URL, ok = redisURL.read(v)
		default:
			r, ok = full.read(v)
		}
		r.Prefix = cmp.Or(r.Prefix, defaultRedisPrefix)
		return r, ok && r.URL != ""
	}}
}

func (r *Redis) check(v value) {
	if r.Master != "" && r.Cluster {
		v.errorf(`has both "master", for Sentinel, and "cluster"; keep one of them`)
	}
	if r.CAFile != "" && strings.HasPrefix(r.URL, "redis://") {
		v.errorf(`has a "ca_file" but a URL without TLS; start the URL with rediss://`)
	}
}

func parseRedisURL(text string) (string, error) {
	text = strings.TrimSpace(text)
	if parseURL(text, "redis", "rediss") == nil {
		return "", errors.New(`is not a redis or rediss URL; write it like redis://127.0.0.1:6379/0, and give a password with special characters as "password"`)
	}
	return text, nil
}

func checkRedisPrefix(prefix string) error {
	if !redisPrefix.MatchString(prefix) {
		return errors.New(`is not a valid prefix; use only letters, digits, "_", "-", ".", ":" and "/"`)
	}
	return nil
}

func (c *Cluster) fields() []field {
	return []field{
		{"listen", visible, "The host:port for other replicas. Default: a free port on the address that reaches Redis.",
			into(&c.Listen, optional(checked(checkListen)))},
		{"advertise", visible, "The host:port that other replicas dial. Default: found from listen.",
			into(&c.Advertise, optional(checked(checkAdvertise)))},
	}
}

func checkAdvertise(address string) error {
	host, port, _ := net.SplitHostPort(address)
	if checkListen(address) != nil || host == "" || net.ParseIP(host).IsUnspecified() || port == "0" {
		return errors.New("is not a host and a port that others can dial; write it like 10.0.0.5:7946")
	}
	return nil
}

func (c *Config) checkReplicas(v value) {
	if c.Redis.URL == "" {
		return
	}
	if v.Child("secret") == nil {
		redis, _ := v.get("redis")
		redis.errorf(`needs a "secret" that all replicas share; add one, made with: openssl rand -hex 32`)
	}
	// Replicas on one machine may well use loopback, so only an address that nothing listens on is wrong.
	host, _, _ := net.SplitHostPort(c.Cluster.Listen)
	if onLoopback(c.Cluster.Advertise) && net.ParseIP(host).IsGlobalUnicast() {
		cluster, _ := v.get("cluster")
		cluster.warnf(`advertises a loopback address but listens on another, so no replica can reach it; remove "advertise"`)
	}
}
