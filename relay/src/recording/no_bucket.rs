//! Stands in for the object store in a build without the feature `s3`.

use std::{fs::File, io::Empty};

use crate::{Problem, settings::missing_feature};

pub(super) enum Bucket {}

impl Bucket {
    pub(super) fn open(_address: &str) -> Result<Self, Problem> {
        Err(missing_feature("storage", "s3"))
    }

    pub(super) fn put_part(&self, _id: &str, _offset: u64, _bytes: Vec<u8>) -> Result<(), Problem> {
        match *self {}
    }

    pub(super) fn put_whole(&self, _id: &str, _file: File) -> Result<(), Problem> {
        match *self {}
    }

    pub(super) fn read(&self, _id: &str, _whole_length: Option<u64>) -> Result<Empty, Problem> {
        match *self {}
    }

    pub(super) fn delete_parts(&self, _id: &str) -> Result<(), Problem> {
        match *self {}
    }

    pub(super) fn delete(&self, _id: &str) -> Result<(), Problem> {
        match *self {}
    }
}
