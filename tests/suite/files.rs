//! Saved models come back whole, and damaged files are refused.

use std::{assert_matches, collections::HashMap, fs};

use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use wgpca::{Error, Missing, Model, Pca};

use crate::{
    Machine,
    contract::assert_close,
    datasets::Labelled,
    generate::{b, correlated, single, with_holes},
};

tests![
    a_loaded_model_gives_the_same_bits,
    files_of_every_version_open,
    every_flipped_bit_is_noticed,
    each_kind_of_damage_is_named,
    no_damage_causes_a_panic,
    a_failed_save_leaves_the_earlier_file
];

const MODEL: &[u8] = include_bytes!("../fixtures/model-v1.safetensors");
const STREAM: &[u8] = include_bytes!("../fixtures/stream-v1.safetensors");
const MODEL_2: &[u8] = include_bytes!("../fixtures/model-v2.safetensors");
const STREAM_2: &[u8] = include_bytes!("../fixtures/stream-v2.safetensors");

fn a_loaded_model_gives_the_same_bits(machine: &Machine) {
    let x = single(&with_holes(&correlated(300, 6, 1).add_scalar(1e5), 0.05));
    let names = ["a", "\"quoted\"", "größe", "", "<b>", "f"];
    let model =
        machine.pca(2).whiten(true).ddof(1).missing(Missing::Em).feature_names(names).fit(&x).unwrap();
    let directory = tempfile::tempdir().unwrap();
    model.save(directory.path().join("model.safetensors")).unwrap();
    let loaded = Model::load(directory.path().join("model.safetensors")).unwrap();
    assert_eq!(loaded.to_bytes(), model.to_bytes());
    assert_eq!(loaded.transform(&x), model.transform(&x));
    assert_eq!(
        (loaded.row_statistics(&x), loaded.limits(0.99)),
        (model.row_statistics(&x), model.limits(0.99))
    );
    assert_eq!(
        (loaded.feature_names().unwrap(), loaded.device(), loaded.convergence()),
        (&names.map(String::from)[..], model.device(), model.convergence())
    );
}

/// All hold the Wine data, standardized. The models keep three components.
fn files_of_every_version_open(_: &Machine) {
    let wine = Labelled::wine();
    for (model, stream) in [(MODEL, STREAM), (MODEL_2, STREAM_2)] {
        let (model, fresh) =
            (Model::from_bytes(model).unwrap(), Pca::new(3).fit_transform(&wine.values).unwrap());
        assert_eq!(model.feature_names().unwrap(), wine.features);
        assert_close(model.transform(&wine.values).unwrap().as_slice(), fresh.1.as_slice(), 1e-11);
        for model in [model, Pca::new(3).stream_from_bytes(stream).unwrap().finish().unwrap()] {
            assert_close(model.explained_variance_ratio(), [0.361988, 0.192075, 0.111236], 1e-6);
            assert_close(model.spectrum().unwrap(), fresh.0.spectrum().unwrap(), 1e-12);
        }
    }
}

fn every_flipped_bit_is_noticed(machine: &Machine) {
    let (x, pca) = (single(&b()), machine.pca(1).feature_names(["\"crc32\":\"00000000", "b"]));
    let mut stream = pca.stream(2).unwrap();
    stream.push(&x).unwrap();
    let opens = |file: &[u8]| Model::from_bytes(file).is_ok() || pca.stream_from_bytes(file).is_ok();
    for mut file in [pca.fit(&x).unwrap().to_bytes().unwrap(), stream.to_bytes().unwrap()] {
        assert!(opens(&file));
        for bit in 0..8 * file.len() {
            file[bit / 8] ^= 1 << (bit % 8);
            assert!(!opens(&file), "bit {bit}");
            file[bit / 8] ^= 1 << (bit % 8);
        }
    }
}

/// `file`, with a change to its header's text and to the values of one tensor.
fn edited(file: &[u8], (old, new): (&str, &str), tensor: &str, change: impl Fn(&mut Vec<f64>)) -> Vec<u8> {
    let header =
        SafeTensors::read_metadata(file).unwrap().1.metadata().as_ref().unwrap()["wgpca"].replace(old, new);
    let mut tensors = Vec::new();
    for (name, view) in SafeTensors::deserialize(file).unwrap().tensors() {
        let (mut values, mut shape): (Vec<f64>, _) =
            (bytemuck::pod_collect_to_vec(view.data()), view.shape().to_vec());
        if name == tensor {
            change(&mut values);
            shape[0] = values.len() / shape.get(1).unwrap_or(&1);
        }
        tensors.push((name, shape, values));
    }
    let views = tensors.iter().map(|(name, shape, values)| {
        (name, TensorView::new(Dtype::F64, shape.clone(), bytemuck::cast_slice(values)).unwrap())
    });
    safetensors::serialize(views, Some(HashMap::from([("wgpca".into(), header)]))).unwrap()
}

fn each_kind_of_damage_is_named(_: &Machine) {
    let with_header = |old, new| edited(MODEL, (old, new), "", |_| ());
    let with_value = |tensor, value| edited(MODEL, ("", ""), tensor, |values| values[1] = value);
    let damaged = [
        (MODEL[..MODEL.len() - 1].to_vec(), "cut short"),
        (b"alcohol,ash\n1,2\n".to_vec(), "not safetensors"),
        (safetensors::serialize(Vec::<(&str, TensorView)>::new(), None).unwrap(), "did not write"),
        (STREAM.to_vec(), "holds a stream"),
        (with_header("\"version\":1", "\"version\":3,\"novelty\":[1]"), "version 3"),
        (with_header("\"version\":1", "\"version\":2"), "lacks its checksum"),
        (with_header("standardize", "robust"), "robust"),
        (with_header("\"alcohol\",", ""), "feature names"),
        (with_header(":178", ":2"), "disagree"),
        (edited(MODEL, ("", ""), "mean", |values| values.truncate(5)), "`mean` must be"),
        (with_value("mean", f64::NAN), "NaN"),
        (with_value("scale", 0.0), "not positive"),
        (with_value("variances", 9.0), "do not fall"),
        (with_value("components", 0.9), "orthonormal"),
    ];
    for (file, cause) in damaged {
        let message = Model::from_bytes(&file).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    let impossible = edited(STREAM, ("", ""), "comoments", |values| values[0] = -1.0);
    assert!(Pca::new(1).stream_from_bytes(&impossible).unwrap_err().to_string().contains("impossible"));
}

fn no_damage_causes_a_panic(_: &Machine) {
    let (x, mut rng) = (Labelled::wine().values.rows(0, 8).into_owned(), fastrand::Rng::with_seed(1));
    assert!((0..MODEL.len()).all(|len| Model::from_bytes(&MODEL[..len]).is_err()));
    for _ in 0..3_000 {
        let [model, stream] = [MODEL, STREAM].map(|file| {
            let mut file = file.to_vec();
            let at = rng.usize(..file.len());
            file[at] ^= 1 << rng.u8(..8);
            file
        });
        let stream = Pca::new(2).stream_from_bytes(&stream).and_then(|mut stream| stream.finish());
        for model in [Model::from_bytes(&model), stream].into_iter().flatten() {
            assert!(
                model.transform(&x).ok().is_none_or(|scores| scores.iter().all(|score| score.is_finite()))
            );
        }
    }
}

fn a_failed_save_leaves_the_earlier_file(_: &Machine) {
    let (model, directory) = (Pca::new(1).fit(&b()).unwrap(), tempfile::tempdir().unwrap());
    let path = directory.path().join("model");
    fs::write(&path, MODEL).unwrap();
    for impossible in [path.join("inside a file"), directory.path().into()] {
        assert_matches!(model.save(&impossible), Err(Error::Io { path, .. }) if path == impossible);
        assert_matches!(Model::load(&impossible), Err(Error::Io { .. }));
    }
    assert_eq!(fs::read(&path).unwrap(), MODEL);

    // A reader of the earlier file keeps it whole, since it is replaced and not rewritten.
    fs::hard_link(&path, directory.path().join("held")).unwrap();
    model.save(&path).unwrap();
    assert_eq!(
        (fs::read(directory.path().join("held")).unwrap(), fs::read(&path).unwrap()),
        (MODEL.to_vec(), model.to_bytes().unwrap())
    );
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 2);
}
