package history

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"modernc.org/sqlite"
	sqlitecodes "modernc.org/sqlite/lib"

	"github.com/mcpgateway/mcp-gateway/internal/disk"
)

const (
	// FileName is the name of the SQLite file in Options.Dir.
	FileName = "history.db"
	// diskReserve is the free space that the history leaves to the audit file and the store, which must not fail.
	diskReserve = 32 << 20
)

// sqliteFile is a history in one file, which the processes of one machine can share.
type sqliteFile struct {
	path string
	// opened is the file that the pool's connections lead to.
	opened os.FileInfo
}

func openSQLite(o Options) (*database, error) {
	path, err := filepath.Abs(filepath.Join(o.Dir, FileName))
	if err != nil {
		return nil, err
	}
	settings := url.Values{
		// SQLite must not create the file, because it would let other users read it.
		"mode":    {"rw"},
		"_txlock": {"immediate"},
		"_pragma": {
			"busy_timeout(5000)", "foreign_keys(on)", "synchronous(normal)",
			"wal_autocheckpoint(256)", "journal_size_limit(4194304)", // Both are 4 MiB.
		},
	}
	address := url.URL{Scheme: "file", Path: filepath.ToSlash(path), RawQuery: settings.Encode()}
	connector, err := sqlite.NewConnector(address.String())
	if err != nil {
		return nil, err
	}
	return &database{DB: sql.OpenDB(connector), backend: &sqliteFile{path: path}}, nil
}

// connect creates the file, and notices when it has been moved away, which is the remedy for a damaged one.
func (f *sqliteFile) connect(pool *sql.DB) (reopened bool, err error) {
	info, err := os.Stat(f.path)
	if err == nil && os.SameFile(info, f.opened) {
		return false, nil
	}
	pool.SetMaxIdleConns(0) // This closes the connections to the old file.
	pool.SetMaxIdleConns(idleConnections)
	if err := f.create(); err != nil {
		return false, err
	}
	f.opened, err = os.Stat(f.path)
	return true, err
}

func (f *sqliteFile) create() error {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	// Never open a file that exists: closing it would release the locks that SQLite holds on it in this process.
	file, err := os.OpenFile(f.path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}

func (f *sqliteFile) checkSpace() error {
	free, known := disk.FreeSpace(f.path)
	if known && free < diskReserve {
		return fmt.Errorf("its disk has less than %d MiB free; free some, or lower history.max_size", diskReserve>>20)
	}
	return nil
}

func (f *sqliteFile) beginSetUp(ctx context.Context, pool *sql.DB) (*sql.Tx, error) {
	// The file keeps these settings. Large pages make a scan of the filters quick,
	// auto_vacuum lets the file shrink, and WAL lets a search run beside a write.
	const settings = `PRAGMA page_size = 16384; PRAGMA auto_vacuum = full; PRAGMA journal_mode = wal`
	if _, err := pool.ExecContext(ctx, settings); err != nil {
		return nil, err
	}
	return pool.BeginTx(ctx, nil)
}

// nextParameter avoids $n, which SQLite treats as a name and looks up in quadratic time.
func (f *sqliteFile) nextParameter(int) string { return "?" }

// hasBit looks for the filter's byte among all the bytes that have the bit, since SQLite cannot index a blob.
func (f *sqliteFile) hasBit(bit int) string {
	var withBit []byte
	for value := range 256 {
		if value&(1<<(bit%8)) != 0 {
			withBit = append(withBit, byte(value))
		}
	}
	return fmt.Sprintf("instr(x'%x', substr(bloom, %d, 1)) > 0", withBit, bit/8+1)
}

// giveUpAfter is short, because a process cannot be cut off from a file that others can write.
func (f *sqliteFile) giveUpAfter() time.Duration { return silentAfter }

func (f *sqliteFile) describe(err error) error {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		primaryCode := failure.Code() & 0xff
		if primaryCode == sqlitecodes.SQLITE_CORRUPT || primaryCode == sqlitecodes.SQLITE_NOTADB {
			return fmt.Errorf("%s is damaged; move it away, and the gateway starts a new one: %w", f.path, err)
		}
	}
	return fmt.Errorf("%s: %w", f.path, err)
}
