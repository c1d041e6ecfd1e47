// Package weburl gives a URL one spelling, or refuses it where clients differ
// about what it reaches.
package weburl

import (
	"errors"
	"net"
	"net/netip"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

// URL is what a request reaches, without credentials, query or fragment.
type URL struct {
	Scheme, Host, Path string
	// Port is 0 if the URL has none and the scheme has no known one.
	Port int
}

// String returns scheme://host:port/path.
func (u URL) String() string {
	if u.Scheme == "file" {
		return "file://" + u.Path
	}
	return u.Scheme + "://" + net.JoinHostPort(u.Host, strconv.Itoa(u.Port)) + u.Path
}

// Domains returns the host and each domain above it. An IP address has none above it.
func Domains(host string) []string {
	if host == "" {
		return nil
	}
	domains := []string{host}
	if _, err := netip.ParseAddr(host); err == nil {
		return domains
	}
	for i := range len(host) {
		if host[i] == '.' {
			domains = append(domains, host[i+1:])
		}
	}
	return domains
}

// tidy drops what browsers and Node drop before they parse a URL.
func tidy(text string) string {
	text = strings.TrimFunc(text, func(r rune) bool { return r <= ' ' })
	if strings.ContainsAny(text, "\t\r\n") {
		text = strings.NewReplacer("\t", "", "\r", "", "\n", "").Replace(text)
	}
	return text
}

// Files returns every path that a file: URI may name, and nothing for any other text.
func Files(text string) []string {
	text = strings.TrimPrefix(tidy(text), "view-source:")
	if len(text) < 5 || !strings.EqualFold(text[:5], "file:") {
		return nil
	}
	text = strings.ReplaceAll(text[5:], `\`, "/")
	written := []string{text}
	if i := strings.IndexAny(text, "?#"); i >= 0 {
		written = []string{text[:i], text}
	}
	var files []string
	for _, name := range written {
		name = unescape(name, func(byte) bool { return true })
		if rest, ok := strings.CutPrefix(name, "//"); ok {
			host, after, _ := strings.Cut(rest, "/")
			name = "/" + after
			if host != "" && !strings.EqualFold(host, "localhost") {
				files = append(files, rest) // servers that only cut the prefix see a relative path
			}
		} else if !strings.HasPrefix(name, "/") {
			files = append(files, name)
			name = "/" + name
		}
		if filepath.VolumeName(name[1:]) != "" {
			name = name[1:]
		}
		files = append(files, name)
	}
	return files
}

// Parse reads a URL. One without a scheme is taken for http, and user@host:path
// for ssh. The error never quotes the text, which may hold a password.
func Parse(text string) (URL, error) {
	if files := Files(text); files != nil {
		return URL{Scheme: "file", Path: path.Clean("/" + files[0])}, nil
	}
	text = withScheme(tidy(text))
	if before, _, _ := strings.Cut(text, "?"); strings.Contains(before, `\`) {
		return URL{}, errors.New("a URL has a backslash, which clients read differently")
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" {
		return URL{}, errors.New("a URL is malformed or names no host")
	}
	if authority, _, _ := strings.Cut(strings.TrimPrefix(text[len(parsed.Scheme):], "://"), "/"); strings.Count(authority, "@") > 1 {
		return URL{}, errors.New("a URL has several @ before its path, which clients read differently")
	}
	u := URL{Scheme: parsed.Scheme, Path: cleanPath(parsed.EscapedPath()), Port: defaultPort(parsed.Scheme)}
	if port := parsed.Port(); port != "" {
		n, err := strconv.ParseUint(port, 10, 16)
		if err != nil {
			return URL{}, errors.New("a URL's port is out of range")
		}
		u.Port = int(n)
	}
	u.Host, err = cleanHost(parsed.Hostname())
	return u, err
}

func withScheme(text string) string {
	authority, _, _ := strings.Cut(text, "/")
	if strings.HasSuffix(authority, ":") && !strings.Contains(authority, "@") {
		return text
	}
	if scheme, _, ok := strings.Cut(authority, ":"); ok && !strings.Contains(scheme, "@") {
		if strings.Contains(authority, "@") || slices.Contains([]string{"javascript", "data", "blob", "about"}, strings.ToLower(scheme)) {
			return text // a browser sees a scheme here, not a user or a host
		}
	}
	if at := strings.LastIndex(authority, "@"); at >= 0 {
		if host, rest, ok := strings.Cut(text[at:], ":"); ok && !strings.Contains(host, "/") && strings.IndexAny(rest, "0123456789") != 0 {
			return "ssh://" + text[:at] + host + "/" + strings.TrimPrefix(rest, "/")
		}
	}
	return "http://" + text
}

func defaultPort(scheme string) int {
	switch scheme {
	case "https", "wss":
		return 443
	case "http", "ws":
		return 80
	case "ssh", "sftp", "scp":
		return 22
	case "ftp":
		return 21
	case "git":
		return 9418
	}
	return 0
}

func cleanHost(host string) (string, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap().WithZone("").String(), nil
	}
	host, err := idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false)).ToASCII(host)
	host = strings.TrimSuffix(host, ".")
	if err != nil || len(host) > 253 || strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" ||
		strings.Contains("."+host+".", "..") {
		return "", errors.New("a URL's host is not a valid name")
	}
	// Clients read 2130706433 and 0x7f.1 as addresses.
	if last := host[strings.LastIndexByte(host, '.')+1:]; strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x") {
		return "", errors.New("a URL's host is a number in an unusual form; write the address plainly")
	}
	return host, nil
}

// cleanPath decodes what needs no escape and removes dot segments, as clients and servers do.
func cleanPath(escaped string) string {
	escaped = unescape(escaped, func(c byte) bool {
		return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || strings.IndexByte("-._~", c) >= 0
	})
	var kept []string
	parts := strings.Split(strings.TrimPrefix(escaped, "/"), "/")
	for i, part := range parts {
		if part == ".." && len(kept) > 0 {
			kept = kept[:len(kept)-1]
		}
		if part != "." && part != ".." {
			kept = append(kept, part)
		} else if i == len(parts)-1 {
			kept = append(kept, "")
		}
	}
	return "/" + strings.Join(kept, "/")
}

// unescape decodes the chosen percent escapes. Unlike net/url, and like
// browsers, it lets a stray % stand.
func unescape(text string, chosen func(byte) bool) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '%' && i+2 < len(text) {
			if n, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil && chosen(byte(n)) {
				c = byte(n)
				i += 2
			}
		}
		out.WriteByte(c)
	}
	return out.String()
}
