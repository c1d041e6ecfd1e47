package broker

import (
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// zoning knows the zones of a sandbox. One that is not judged counts only while it
// is mounted: the host can remove a mount point, and then its own files would show there.
type zoning struct {
	root  int
	zones map[string]Zone
	// ownMounts holds the access to each mount that is not judged, by its id.
	ownMounts map[uint64]Access
}

func newZoning(root int, zones []Zone) zoning {
	z := zoning{root: root, zones: map[string]Zone{"/": {Path: "/", Access: Frame}}, ownMounts: map[uint64]Access{}}
	for _, zone := range zones {
		z.zones[zone.Path] = zone
		if zone.Access == Judged {
			continue
		}
		if id, mounted := z.mountAt(zone.Path); mounted {
			z.ownMounts[id] = zone.Access
		}
	}
	return z
}

func (z *zoning) mountAt(name string) (id uint64, mounted bool) {
	var stat unix.Statx_t
	err := unix.Statx(z.root, "."+name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_MNT_ID, &stat)
	return stat.Mnt_id, err == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

func folderOf(clean string) string { return clean[:max(strings.LastIndexByte(clean, '/'), 1)] }

// plannedZone returns the zone that a clean path lay in at the start. That is enough where Landlock judges the call too.
func (z *zoning) plannedZone(name string) Zone {
	for ; ; name = folderOf(name) {
		if zone, ok := z.zones[name]; ok {
			return zone
		}
	}
}

// zone returns the zone that a clean path lies in now.
func (z *zoning) zone(name string) Zone {
	for {
		zone := z.plannedZone(name)
		if zone.Access == Judged || zone.Path == "/" {
			return zone
		}
		if _, mounted := z.mountAt(zone.Path); mounted {
			return zone
		}
		name = folderOf(zone.Path)
	}
}

// accessTo returns the access to a file that exists.
func (z *zoning) accessTo(p *place) Access {
	if access, own := z.ownMounts[p.mount]; own {
		return access
	}
	return z.zone(p.Real).Access
}

// holdsZone reports whether a path is a mount point, or lies above one.
func (z *zoning) holdsZone(name string) bool {
	for point := range z.zones {
		for ; len(point) >= len(name) && point != "/"; point = path.Dir(point) {
			if point == name {
				return true
			}
		}
	}
	return name == "/"
}
