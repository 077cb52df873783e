//! The topology from libhwloc.

use hwloc2::{ObjectType, TopologyObject};

use super::Topology;

pub fn topology() -> Option<Topology> {
    let machine = hwloc2::Topology::new()?;
    let objects = |kind| machine.objects_with_type(&kind).unwrap_or_default();
    let cache = |kind| {
        let instances: Vec<&TopologyObject> = objects(kind);
        let attributes = instances.first()?.cache_attributes()?;
        Some((attributes.size as usize, instances.len())).filter(|&(size, _)| size > 0)
    };
    let cpus = objects(ObjectType::PU).len().max(1);
    let (last_level, instances) = cache(ObjectType::L3Cache).or(cache(ObjectType::L2Cache))?;
    Some(Topology {
        cpus,
        sockets: objects(ObjectType::Package).len().max(1),
        cpus_per_core: cpus.div_ceil(objects(ObjectType::Core).len().max(1)),
        l1: cache(ObjectType::L1Cache)?.0,
        l2: cache(ObjectType::L2Cache)?.0,
        last_level,
        last_level_cpus: cpus.div_ceil(instances),
        ..Topology::MODEST
    })
}
