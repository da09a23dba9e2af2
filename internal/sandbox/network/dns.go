package network

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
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
	records := p.recordsOf(question.Name)
	if len(records) == 0 {
		reply.Rcode = dns.RcodeNameError
	} else if alias, isAlias := records[0].(*dns.CNAME); isAlias {
		reply.Answer, records = records, p.recordsOf(alias.Target)
	}
	for _, record := range records {
		if record.Header().Rrtype == question.Qtype {
			reply.Answer = append(reply.Answer, record)
		}
	}
	if w.LocalAddr().Network() == "udp" {
		reply.Truncate(dns.MinMsgSize) // the client then asks over TCP
	}
	_ = w.WriteMsg(reply)
}

func header(name string, kind uint16) dns.RR_Header {
	return dns.RR_Header{Name: name, Rrtype: kind, Class: dns.ClassINET, Ttl: ttlSeconds}
}

// recordsOf returns all that a name has, by Kubernetes' specification of DNS.
func (p *Proxy) recordsOf(name string) []dns.RR {
	canonical := dns.CanonicalName(name)
	if reversed, ok := strings.CutSuffix(canonical, ".in-addr.arpa."); ok {
		octets := strings.Split(reversed, ".")
		slices.Reverse(octets)
		return p.namesOf(name, strings.Join(octets, "."))
	}
	if pod, ok := strings.CutSuffix(canonical, ".pod."+Domain+"."); ok {
		dashed, _, _ := strings.Cut(pod, ".")
		if ip, err := netip.ParseAddr(strings.ReplaceAll(dashed, "-", ".")); err == nil && strings.Count(pod, ".") == 1 {
			return []dns.RR{&dns.A{Hdr: header(name, dns.TypeA), A: ip.AsSlice()}}
		}
	}
	local, ok := strings.CutSuffix(canonical, ".svc."+Domain+".")
	parts := strings.Split(local, ".")
	last := len(parts) - 1
	if !ok || last < 1 {
		return nil
	}
	svc, err := p.services.Services(parts[last]).Get(parts[last-1])
	if err != nil {
		return nil
	}
	if svc.Spec.Type == corev1.ServiceTypeExternalName && last == 1 {
		return []dns.RR{&dns.CNAME{Hdr: header(name, dns.TypeCNAME), Target: dns.Fqdn(svc.Spec.ExternalName)}}
	}
	return p.serviceRecords(name, svc, strings.Join(parts[:last-1], "."))
}

// host is a Service's cluster IP, or one of its endpoints.
type host struct {
	// label is empty for the cluster IP.
	label string
	ip    netip.Addr
	ports []corev1.ServicePort
}

func (h host) nameIn(svc *corev1.Service) string {
	return strings.TrimPrefix(h.label+"."+svc.Name+"."+svc.Namespace+".svc."+Domain+".", ".")
}

// hostsOf returns the ready endpoints, after the cluster IP if there is one.
func (p *Proxy) hostsOf(svc *corev1.Service) (hosts []host) {
	if ip, err := netip.ParseAddr(svc.Spec.ClusterIP); err == nil {
		hosts = append(hosts, host{ip: ip, ports: svc.Spec.Ports})
	}
	for _, slice := range p.slicesOf(svc) {
		var ports []corev1.ServicePort
		for _, port := range slice.Ports {
			ports = append(ports, corev1.ServicePort{Name: ptr.Deref(port.Name, ""), Protocol: ptr.Deref(port.Protocol, ""), Port: ptr.Deref(port.Port, 0)})
		}
		for _, endpoint := range slice.Endpoints {
			if ip, ok := readyAddress(endpoint); ok {
				hosts = append(hosts, host{ptr.Deref(endpoint.Hostname, strings.ReplaceAll(ip.String(), ".", "-")), ip, ports})
			}
		}
	}
	return hosts
}

// serviceRecords answers for a Service. prefix is what comes before its name: nothing, a host, or _PORT._PROTOCOL.
func (p *Proxy) serviceRecords(name string, svc *corev1.Service, prefix string) (records []dns.RR) {
	for _, h := range p.hostsOf(svc) {
		standsForService := h.label == "" || svc.Spec.ClusterIP == corev1.ClusterIPNone
		if prefix == h.label || prefix == "" && standsForService {
			records = append(records, &dns.A{Hdr: header(name, dns.TypeA), A: h.ip.AsSlice()})
		}
		for _, port := range h.ports {
			if standsForService && (prefix == "" || prefix == strings.ToLower("_"+port.Name+"._"+string(port.Protocol))) {
				records = append(records, &dns.SRV{Hdr: header(name, dns.TypeSRV), Weight: 100, Port: uint16(port.Port), Target: h.nameIn(svc)})
			}
		}
	}
	return records
}

// namesOf answers for an address.
func (p *Proxy) namesOf(name, address string) (records []dns.RR) {
	services, _ := p.services.List(labels.Everything())
	for _, svc := range services {
		for _, h := range p.hostsOf(svc) {
			if h.ip.String() == address && (h.label == "" || svc.Spec.ClusterIP == corev1.ClusterIPNone) {
				records = append(records, &dns.PTR{Hdr: header(name, dns.TypePTR), Ptr: h.nameIn(svc)})
			}
		}
	}
	return records
}
