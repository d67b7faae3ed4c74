package config

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpgateway/mcp-gateway/internal/certs"
	"github.com/mcpgateway/mcp-gateway/internal/textfile"
)

var (
	hmacAlgorithms   = []string{"HS256", "HS384", "HS512"}
	rsaAlgorithms    = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512"}
	curveAlgorithms  = map[string][]string{"P-256": {"ES256"}, "P-384": {"ES384"}, "P-521": {"ES512"}}
	publicAlgorithms = slices.Concat(rsaAlgorithms, []string{"ES256", "ES384", "ES512", "EdDSA"})
	allAlgorithms    = slices.Concat(publicAlgorithms, hmacAlgorithms)

	algorithm = quoted(orVariable(schema{"enum": allAlgorithms}), parseAlgorithm)
)

func parseAlgorithm(text string) (string, error) {
	for _, name := range allAlgorithms {
		if strings.EqualFold(text, name) {
			return name, nil
		}
	}
	return "", errors.New("tokens must be signed, with one of " + strings.Join(allAlgorithms, ", "))
}

// PossibleAlgorithms returns the family that suits a secret, with HS256 first, or else that of public keys.
func (i *Issuer) PossibleAlgorithms() []string {
	if i.Secret != "" {
		return slices.Clone(hmacAlgorithms)
	}
	return slices.Clone(publicAlgorithms)
}

func (i *Issuer) checkAlgorithms(v value) {
	suited := i.PossibleAlgorithms()
	if i.Secret == "" && i.PublicKey != "" && i.PublicKey != standInPublicKey() {
		suited = algorithmsOf(i.PublicKey)
	}
	list, _ := v.get("algorithms")
	for _, name := range i.Algorithms {
		if !slices.Contains(suited, name) {
			list.errorf("has %s, which does not suit the issuer's kind of key; choose from %s", name, strings.Join(suited, ", "))
		}
	}
}

// algorithmsOf returns what the public keys in PEM text can verify.
func algorithmsOf(text string) []string {
	keys, _ := certs.PublicKeys(text)
	return slices.DeleteFunc(slices.Clone(publicAlgorithms), func(name string) bool {
		return !slices.ContainsFunc(keys, func(key crypto.PublicKey) bool { return canVerify(key, name) })
	})
}

func canVerify(key crypto.PublicKey, algorithm string) bool {
	switch key := key.(type) {
	case *rsa.PublicKey:
		return slices.Contains(rsaAlgorithms, algorithm)
	case *ecdsa.PublicKey:
		return slices.Contains(curveAlgorithms[key.Params().Name], algorithm)
	}
	return algorithm == "EdDSA"
}

func checkPublicKey(text string) error {
	if _, err := certs.PublicKeys(text); errors.Is(err, certs.ErrWeakKey) {
		return fmt.Errorf("holds no RSA, ECDSA or Ed25519 public key that is safe to use; "+
			"give only public keys or certificates, and for RSA at least %d bits", certs.MinRSABits)
	}
	if len(algorithmsOf(text)) == 0 {
		return errors.New(`holds no RSA, ECDSA or Ed25519 public key; use PEM, with its line breaks, from "BEGIN PUBLIC KEY" or "BEGIN CERTIFICATE" on`)
	}
	return nil
}

func readPublicKeyFile(v value) (string, bool) {
	if _, ok := nonEmptyText.read(v); !ok {
		return "", false
	}
	path, data := namedFile(v)
	if v.isAbsent() {
		return standInPublicKey(), true
	}
	if path == "" {
		return "", false
	}
	// What cannot be decoded is cut off, and so fails the check.
	text, _ := textfile.Decode(data)
	if err := checkPublicKey(string(text)); err != nil {
		v.errorf("names a file that %v", err)
		return "", false
	}
	return string(text), true
}
