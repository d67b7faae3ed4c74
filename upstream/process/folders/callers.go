package folders

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/mcpgateway/mcp-gateway/config"
)

// Callers is the folder, in a data directory, that has each server's lasting folder for each owner.
func Callers(dataDir string) string { return filepath.Join(dataDir, "callers") }

var notInName = regexp.MustCompile(`[^A-Za-z0-9@_-]+`)

// Name returns a folder's name for any text. An operator can read its start, and its end keeps two texts apart.
func Name(text string) string {
	readable := strings.Trim(notInName.ReplaceAllString(text, "-"), "-")
	return fmt.Sprintf("%.48s-%.10x", readable, sha256.Sum256([]byte(text)))
}

// SessionPrefix starts the name of a folder that lasts only as long as a client's session.
const SessionPrefix = "session-"

// OwnerName returns the name of a caller's, a tenant's or everyone's folder.
func OwnerName(level config.Isolation, id string) string { return string(level) + "-" + Name(id) }

// SessionName returns the name of a session's folder. A session's id is a secret, and a folder's name is not.
func SessionName(caller, session string) string {
	return fmt.Sprintf("%s%.10x", sessionsOf(caller), sha256.Sum256([]byte(session)))
}

// homeSuffix ends the name of a home. The name of no other folder does, since it ends in a hash.
const homeSuffix = "-home"

// HomeBeside returns the home of the owner that has a folder. It is mostly caches, so a backup leaves it out.
func HomeBeside(folder string) string { return folder + homeSuffix }

// InHome reports whether a path under a data directory is in an owner's home.
func InHome(dataDir, path string) bool {
	inside, found := strings.CutPrefix(path, Callers(dataDir)+"/")
	parts := strings.Split(inside, "/")
	return found && len(parts) > 1 && strings.HasSuffix(parts[1], homeSuffix)
}

func sessionsOf(caller string) string { return SessionPrefix + Name(caller) + "-" }

// Drop deletes a caller's homes on all servers, and each of their other folders once no process uses it.
func Drop(ctx context.Context, dataDir, caller string) error {
	var errs []error
	own := OwnerName(config.IsolateCaller, caller)
	for _, pattern := range []string{own, HomeBeside(own), sessionsOf(caller) + "*"} {
		found, _ := fs.Glob(os.DirFS(Callers(dataDir)), "[^.]*/"+pattern) // a name has no special characters
		for _, name := range found {
			errs = append(errs, drop(ctx, filepath.Join(Callers(dataDir), name)))
		}
	}
	return errors.Join(errs...)
}

func drop(ctx context.Context, folder string) error {
	turn, err := AwaitTurn(ctx, folder)
	if err != nil {
		return fmt.Errorf("%s: %w", folder, err)
	}
	defer turn.End()
	return RemoveAll(folder)
}
