// Stands in for the suite's CoreDNS pod, of which the suite asks only that it answers over UDP.
// It forwards nothing, and knows no name.
package main

import (
	"log"

	"github.com/miekg/dns"
)

func main() {
	log.Fatal(dns.ListenAndServe(":53", "udp", dns.HandlerFunc(answer)))
}

func answer(client dns.ResponseWriter, query *dns.Msg) {
	log.Printf("%s asks %v", client.RemoteAddr(), query.Question)
	if err := client.WriteMsg(new(dns.Msg).SetReply(query)); err != nil {
		log.Print(err)
	}
}
