<domain type='kvm'>
  <name>web-1</name>
  <memory unit='GiB'>64</memory>
  <vcpu>8</vcpu>
  <os><type>hvm</type></os>
  <devices>
    <hostdev mode='subsystem' type='pci' managed='yes'>
      <source><address domain='0x0000' bus='0x17' slot='0x00' function='0x0'/></source>
    </hostdev>
  </devices>
</domain>
