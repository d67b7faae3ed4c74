//go:build linux || darwin || freebsd

package disk

import "golang.org/x/sys/unix"

// FreeSpace returns how many bytes an ordinary user can still write to the disk that holds path.
func FreeSpace(path string) (bytes uint64, known bool) {
	var disk unix.Statfs_t
	if err := unix.Statfs(path, &disk); err != nil || disk.Blocks == 0 {
		return 0, false
	}
	return uint64(disk.Bavail) * uint64(disk.Bsize), true //nolint:unconvert // The types differ between systems.
}
