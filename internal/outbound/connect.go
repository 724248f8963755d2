package outbound

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"testing/iotest"
	"time"
)

// connect asks an HTTP proxy for a tunnel to address.
func (c *Client) connect(ctx context.Context, proxy *url.URL, address string) (net.Conn, error) {
	defaultPort := map[string]string{"http": "80", "https": "443"}[proxy.Scheme]
	if defaultPort == "" {
		return nil, fmt.Errorf("the server's HTTPS_PROXY must be an http or https URL, not %s", proxy.Scheme)
	}
	dialer := net.Dialer{Timeout: connectTimeout}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), defaultPort)))
	if err != nil {
		return nil, fmt.Errorf("reach the server's proxy: %w", err)
	}
	if proxy.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: proxy.Hostname(), RootCAs: c.roots})
	}
	if err := requestTunnel(conn, proxy.User, address); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("the server's proxy: %w", err)
	}
	return conn, nil
}

func requestTunnel(conn net.Conn, user *url.Userinfo, address string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := conn.SetDeadline(time.Now().Add(connectTimeout)); err != nil {
		return err
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	// Reading a byte at a time leaves in conn what a server that speaks first has already said.
	response, err := http.ReadResponse(bufio.NewReader(iotest.OneByteReader(conn)), request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("refused the tunnel with status %d", response.StatusCode)
	}
	return conn.SetDeadline(time.Time{})
}
