package network

import (
	"net"
	"net/netip"
	"strings"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

const ttlSeconds = 5

// ListenDNS answers for Services and their pods on the node's address. No other name exists.
func (p *Proxy) ListenDNS() error {
	addr := netip.AddrPortFrom(Private.Node, 53).String()
	udp, err := net.ListenPacket("udp", addr)
	if err != nil {
		return err
	}
	tcp, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	for _, server := range []*dns.Server{{PacketConn: udp}, {Listener: tcp}} {
		server.Handler = dns.HandlerFunc(p.serveDNS)
		go func() { _ = server.ActivateAndServe() }()
	}
	return nil
}

func (p *Proxy) serveDNS(w dns.ResponseWriter, request *dns.Msg) {
	reply := new(dns.Msg).SetReply(request)
	reply.Authoritative, reply.RecursionAvailable = true, true
	question := request.Question[0] // the server rejects any other count
	addresses := p.resolve(question.Name, true)
	if len(addresses) == 0 {
		reply.Rcode = dns.RcodeNameError
	} else if question.Qtype == dns.TypeA {
		for _, ip := range addresses {
			header := dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: ttlSeconds}
			reply.Answer = append(reply.Answer, &dns.A{Hdr: header, A: ip.AsSlice()})
		}
	}
	_ = w.WriteMsg(reply)
}

// resolve looks up [HOST.]SERVICE.NAMESPACE.svc.cluster.local.
func (p *Proxy) resolve(name string, followAlias bool) (addresses []netip.Addr) {
	name, ok := strings.CutSuffix(dns.CanonicalName(name), ".svc."+Domain+".")
	parts := strings.Split(name, ".")
	if !ok || len(parts) < 2 || len(parts) > 3 {
		return nil
	}
	host := ""
	if len(parts) == 3 {
		host, parts = parts[0], parts[1:]
	}
	svc, err := p.services.Services(parts[1]).Get(parts[0])
	if err != nil {
		return nil
	}
	if svc.Spec.Type == corev1.ServiceTypeExternalName && followAlias {
		return p.resolve(svc.Spec.ExternalName, false)
	}
	if ip, err := netip.ParseAddr(svc.Spec.ClusterIP); err == nil && host == "" {
		return []netip.Addr{ip}
	}
	for _, slice := range p.slicesOf(svc) {
		for _, endpoint := range slice.Endpoints {
			if ip, ok := readyAddress(endpoint); ok && (host == "" || host == ptr.Deref(endpoint.Hostname, "")) {
				addresses = append(addresses, ip)
			}
		}
	}
	return addresses
}
