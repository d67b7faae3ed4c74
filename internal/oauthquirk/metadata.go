package oauthquirk

import "slices"

// MetadataPaths returns where on its origin an issuer may have its metadata: at the two paths of RFC 8414
// (§3.1, §5), and then at that of OpenID Connect. It takes the issuer's own path, with no final slash.
func MetadataPaths(path string) []string {
	const oauth, openID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	return slices.Compact([]string{oauth + path, openID + path, path + openID})
}
