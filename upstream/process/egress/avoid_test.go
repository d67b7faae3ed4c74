package egress

import (
	"net/netip"
	"testing"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/testkit/check"
)

// The addresses are only compared. Nothing here opens a socket.
func TestMetadataAndLocalServersAreRefusedUnlessNamed(t *testing.T) {
	own := Services{Servers: []string{"127.0.0.1:9000", "192.0.2.1:9001"}}
	for _, c := range []struct {
		to, arg string
		want    bool
	}{
		{"169.254.169.254:80", "", false},
		{"[::ffff:169.254.169.254]:80", "", false},
		{"[fd00:ec2::254]:80", "", false},
		{"169.254.42.42:80", "", false},
		{"[fe80::a9fe:a9fe%eth0]:80", "", false},
		{"169.254.169.254:53", "", true},
		{"169.254.169.254:80", "GCE_METADATA_HOST=169.254.169.254", true},
		{"169.254.169.254:80", "AWS_EC2_METADATA_SERVICE_ENDPOINT=http://169.254.169.254", true},
		{"127.0.0.1:9000", "", false},
		{"[::1]:9000", "", false},
		{"127.0.0.1:9000", "DATABASE_HOST=127.0.0.1", false},
		{"127.0.0.1:9000", "http://127.0.0.1:9000/mcp", true},
		{"127.0.0.1:9000", "URLS=http://127.0.0.1:9000,http://127.0.0.1:9002", true},
		{"127.0.0.1:9000", "URLS=http://127.0.0.1:9002,http://127.0.0.1:9000", true},
		{"127.0.0.1:9001", "", true},
		{"192.0.2.1:9001", "", true},
	} {
		mayConnect := Avoid(func() Services { return own }, NamedBy(&config.Server{Args: []string{c.arg}}))
		check.Equal(t, c.to+" with "+c.arg, mayConnect(netip.MustParseAddrPort(c.to)), c.want)
	}
}

func TestPublicNameNeverStandsForAMetadataService(t *testing.T) {
	for host, want := range map[string]bool{
		"api.vendor.example": true, "internal.vendor.example.": true, "*.vendor.example": true,
		"192.0.2.1": false, "2001:db8::1": false, "metadata": false, "Metadata.Cloud.Internal.": false,
	} {
		check.Equal(t, host+" is public", isPublicName(Named{Host: host}), want)
	}
}
