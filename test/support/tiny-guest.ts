// A guest of busybox alone. It asks for its addresses by DHCP, serves its name on port 80, obeys the power button, and
// has a shell on its console.
import { buildInitramfs } from './initramfs.ts';

export const guestIsUp = 'the guest is up';
/** An emulated timer on a busy host fails the kernel's check. */
export const guestCommandLine = 'console=ttyS0 quiet no_timer_check mitigations=off cryptomgr.notests';

const init = `#!/busybox sh
/busybox mkdir -p /bin /proc /sys /dev /www /var/run /var/log /etc/acpi/PWRF
/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev
/load-modules
[ ! -d /sys/firmware/efi ] || mount -t efivarfs efivarfs /sys/firmware/efi/efivars
ln -s /power-button /etc/acpi/PWRF/00000080; acpid
ip link set lo up; httpd -h /www
[ ! -e /sys/class/net/eth0 ] || /dhcp eth0
stty -echo
echo ${guestIsUp}
while :; do PS1= setsid cttyhack sh +i; done
`;

const lease = `#!/busybox sh
[ $1 = bound ] || exit 0
ifconfig $interface $ip netmask $subnet
route add default gw $router
hostname $hostname; echo "page of $hostname" >/www/index.html
[ -z "$dns" ] || echo nameserver $dns >/etc/resolv.conf
`;

export function buildTinyGuest(folder: string) {
  return buildInitramfs(
    folder,
    'virtio_pci virtio_blk virtio_net qemu_fw_cfg efivarfs button evdev',
    {
      init,
      lease,
      dhcp: '#!/busybox sh\nip link set $1 up; udhcpc -qn -t 30 -T 1 -i $1 -s /lease',
      'power-button': '#!/busybox sh\necho the power button was pressed >/dev/ttyS0; sync; poweroff -f',
    },
    'cloud',
  );
}
