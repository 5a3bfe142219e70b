//! Refusals, and the two forms in which a run remembers them.

use railstock_proto::internal as pb;
use railstock_stock::{ListedRefusal, Reason, Refusal, RefusalDigest, RefusalPage, Time};
use railstock_wire::Enumeration;

use super::{FromWire, Malformed, ToWire, narrow};

impl ToWire for Reason {
    type Wire = i32;

    fn to_wire(&self) -> i32 {
        self.number() as i32
    }
}

impl ToWire for Refusal {
    type Wire = pb::Refusal;

    fn to_wire(&self) -> pb::Refusal {
        pb::Refusal { reason: self.reason.to_wire(), subject: self.subject.into(), rule: None }
    }
}

impl FromWire<pb::Refusal> for Refusal {
    fn from_wire(wire: pb::Refusal) -> Result<Refusal, Malformed> {
        Ok(Refusal {
            reason: Reason::from_number(wire.reason as u32)?,
            subject: narrow(wire.subject)?,
        })
    }
}

impl ToWire for ListedRefusal {
    type Wire = pb::ListedRefusal;

    fn to_wire(&self) -> pb::ListedRefusal {
        pb::ListedRefusal {
            request_id: self.request_id.as_str().into(),
            fingerprint: self.fingerprint,
            refusal: Some(self.refusal.to_wire()),
            until: self.until.0,
        }
    }
}

impl FromWire<pb::ListedRefusal> for ListedRefusal {
    fn from_wire(wire: pb::ListedRefusal) -> Result<ListedRefusal, Malformed> {
        Ok(ListedRefusal {
            request_id: wire.request_id.into(),
            fingerprint: wire.fingerprint,
            refusal: Refusal::from_field(wire.refusal)?,
            until: Time(wire.until),
        })
    }
}

impl ToWire for RefusalPage {
    type Wire = pb::RefusalPageRecord;

    fn to_wire(&self) -> pb::RefusalPageRecord {
        let digests = || self.digests.iter();
        pb::RefusalPageRecord {
            until: self.until.0,
            id_hashes: digests().map(|it| it.id_hash).collect(),
            fingerprints: digests().map(|it| it.fingerprint).collect(),
            reasons: digests().map(|it| it.refusal.reason.to_wire()).collect(),
            subjects: digests().map(|it| it.refusal.subject.into()).collect(),
        }
    }
}

impl FromWire<pb::RefusalPageRecord> for RefusalPage {
    fn from_wire(wire: pb::RefusalPageRecord) -> Result<RefusalPage, Malformed> {
        let pb::RefusalPageRecord { until, id_hashes, fingerprints, reasons, subjects } = wire;
        if [fingerprints.len(), reasons.len(), subjects.len()] != [id_hashes.len(); 3] {
            return Err(Malformed::new("a page of refusals has columns of different lengths"));
        }
        let mut digests = Vec::with_capacity(id_hashes.len());
        for (row, id_hash) in id_hashes.into_iter().enumerate() {
            let refusal = pb::Refusal { reason: reasons[row], subject: subjects[row], rule: None };
            let refusal = Refusal::from_wire(refusal)?;
            digests.push(RefusalDigest { id_hash, fingerprint: fingerprints[row], refusal });
        }
        Ok(RefusalPage { until: Time(until), digests })
    }
}
