/* Linked into the static binary by lab/dist.
 *
 * A static glibc still obeys /etc/nsswitch.conf, and would load modules such as mdns or sss that
 * were built for the machine's own glibc. That can crash. These two sources are built in, and are
 * also all that a static kubectl uses. */
#include <nss.h>

__attribute__((constructor)) static void use_built_in_sources(void) {
  __nss_configure_lookup("hosts", "files dns");
  __nss_configure_lookup("passwd", "files");
}
